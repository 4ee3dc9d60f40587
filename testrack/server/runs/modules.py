"""The SPIR-V modules among a suite's files. A writer may ask: each answer is a reading."""

from collections.abc import Iterable
from functools import partial

from testrack.core.errors import InputError
from testrack.core.job_file.job import Suite
from testrack.core.paths import matches_glob
from testrack.core.vulkan.spirv import Needs, StoredModule
from testrack.core.vulkan.stored import stored_modules
from testrack.core.wire.work import Payload
from testrack.server.store.database import Store
from testrack.server.store.schema.runs import Group


def needs_in(store: Store, payload: Payload, paths: Iterable[str]) -> dict[str, Needs]:
    return {name: module.needs for name, module in modules_at(store, payload, paths).items()}


def modules_at(store: Store, payload: Payload, paths: Iterable[str]) -> dict[str, StoredModule]:
    """The modules in the named files, and in the `.spv` files of the named folders."""
    found = _readings(store, ((payload.bundle, path) for path in paths))
    return {name: module for modules in found for name, module in modules.items()}


def needs_of_groups(store: Store, groups: Iterable[Group]) -> list[dict[str, Needs]]:
    asked = [(group.plan.payload, group.spec.shader_paths) for group in groups]
    _readings(store, ((payload.bundle, path) for payload, paths in asked for path in paths))
    return [needs_in(store, payload, paths) for payload, paths in asked]


def check_modules(store: Store, suite: Suite, payload: Payload) -> None:
    """Refuses a malformed module before any push."""
    for path in (path for paths in suite.needs_shaders.values() for path in paths):
        if not modules_at(store, payload, [path]):  # Or its tests would go to any device.
            raise InputError(f"needs_shaders: there is no SPIR-V in {path}; name .spv files, or their folder")
    modules_at(store, payload, suite.shader_paths)


def _readings(store: Store, places: Iterable[tuple[str, str]]) -> list[dict[str, StoredModule]]:
    return store.readings.get_all({(_read, *place): partial(_read, store, *place) for place in places})


def _read(store: Store, digest: str, path: str) -> dict[str, StoredModule]:
    bundle = store.bundle(digest)
    if not (files := bundle.under([path]).files):
        raise InputError(f"shader {path} is not among the suite's files")
    found: dict[str, StoredModule] = {}
    for name, file in files.items():
        if (
            name.lower().endswith(".spv")
            or name == path
            or (matches_glob(name, path) and name in bundle.needs)
        ):
            found |= stored_modules(store.blobs, name, file.sha256)
    return found
