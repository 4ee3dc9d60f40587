"""Putting Khronos's validation layer beneath the tracer on a Linux device."""

import logging
from functools import partial
from pathlib import Path

from testrack.agent.programs import linking, locate, validation
from testrack.agent.programs.catalog import VALIDATION
from testrack.agent.programs.providing import provide
from testrack.agent.tracer.building import TracerError, cached_folder, write_manifest
from testrack.agent.tracer.installing import mirror, try_loading
from testrack.agent.tracer.kit import Kit
from testrack.agent.transport import Transport

RUNTIME = "runtime"

_log = logging.getLogger(__name__)


def with_validation(kit: Kit, link: Transport) -> Kit:
    """The layer's own C++ runtime comes before the device's only where that one is too old for it."""
    folder = f"{link.root}/validation"
    if complaint := mirror(link, validation_folder(), "validation", [validation.LIBRARY], RUNTIME).complaint:
        remedy = "attach it to a host with a like system"
        raise TracerError(f"the device cannot load this host's validation layer ({complaint}); {remedy}")
    needs_runtime = try_loading(link, folder, [validation.LIBRARY]).complaint
    libraries = f"{folder}/{RUNTIME}" if needs_runtime else ""
    return kit.model_copy(update={"layers": (*kit.layers, folder), "libraries": libraries})


def validation_folder() -> Path:
    """On this host: links to the layer and to the fetched libraries that it needs, and its manifest."""
    provide(VALIDATION, say=_log.warning)
    layer = validation.find()
    assert layer
    status = layer.library.stat()
    return cached_folder([layer.library, status.st_size, status.st_mtime_ns], partial(_fill, layer))


def _fill(layer: validation.Layer, folder: Path) -> None:
    (folder / validation.LIBRARY).symlink_to(layer.library)
    (folder / RUNTIME).mkdir()
    for name, library in linking.libraries(layer.library, locate.library_folders()).items():
        if library.resolve().is_relative_to(locate.cache().resolve()):
            (folder / RUNTIME / name).symlink_to(library.resolve())
    write_manifest(folder, layer.description | {"library_path": f"../../{validation.LIBRARY}"})
