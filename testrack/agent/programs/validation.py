"""Khronos's validation layer on this host."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from testrack.agent.programs import drivers, folders, linking

MANIFESTS = "share/vulkan/explicit_layer.d"
MANIFEST = "VkLayer_khronos_validation.json"
LIBRARY = "libVkLayer_khronos_validation.so"


class Layer(NamedTuple):
    library: Path
    description: dict[str, Any]
    """What its manifest says, such as the extensions that it brings."""

    def manifest(self, library: Path) -> str:
        layer = self.description | {"library_path": str(library)}
        return json.dumps({"file_format_version": "1.2.0", "layer": layer})


def find() -> Layer | None:
    """The one that Testrack fetched, or else the system's."""
    places = [folders.layers(), *(drivers.SYSTEM / prefix / MANIFESTS for prefix in ("usr/local", "usr"))]
    return next(filter(None, map(read, places)), None)


def read(folder: Path, moved_to: Sequence[Path] = ()) -> Layer | None:
    """`moved_to` are the library folders of a package that is not where its manifest says."""
    try:
        description = json.loads((folder / MANIFEST).read_bytes())["layer"]
        path = description["library_path"]
    except (OSError, ValueError, LookupError, TypeError):
        return None
    if moved_to:
        candidates = [each / LIBRARY for each in moved_to]
    else:
        candidates = [folder / path] if "/" in path else [*filter(None, [linking.find(path)])]
    library = next(filter(Path.is_file, candidates), None)
    return Layer(library.resolve(), description) if library else None
