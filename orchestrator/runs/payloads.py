"""What a suite's devices get, and what those files say about the devices that they need."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from jobs.bundle import Bundle, total_bytes
from jobs.errors import InputError
from jobs.spec.job import Suite
from jobs.vulkan.spirv import Needs, read_modules
from jobs.wire.work import Payload
from orchestrator.runs.links import real_files
from orchestrator.store.database import Store
from orchestrator.store.schema.runs import Build, Run


def assemble(store: Store, run: Run, suite: Suite, build: Build | None) -> Payload:
    """The suites of one build share a folder on the device, so the bundle has the files of them all."""
    assert run.snapshot
    job = run.submission.job
    neighbours = [
        each for each in job.suites.values() if (build.name in each.build if build else not each.build)
    ]
    paths = {path for each in neighbours for path in each.paths()}
    files = real_files(store.bundle(run.snapshot.bundle), paths)
    if borrowed := run.submission.borrowed:
        files = store.bundle(borrowed).under(paths).files | files
    outputs: tuple[str, ...] = ()
    if build and build.bundle:
        outputs = job.builds[build.name].outputs
        stale = Bundle(files=files).under(outputs).files
        files = {path: file for path, file in files.items() if path not in stale}
        files |= store.bundle(build.bundle).files
    bundle = Bundle(files=files).with_executable(path for each in neighbours for path in each.programs())
    where = f'neither in the source nor among the outputs of build "{build.name}"' if build else "missing"
    for path in suite.paths():
        if not bundle.under([path]).files:
            raise InputError(f"{path} is {where}")
    return Payload(
        slot=f"{job.name}/{build.name}" if build else job.name,
        bundle=store.blobs.put_bundle(bundle),
        paths=(*outputs, *suite.paths()),
    )


def size_bytes(store: Store, payload: Payload) -> int:
    return total_bytes(store.bundle(payload.bundle).under(payload.paths).files)


def programs(store: Store, suite: Suite, payload: Payload) -> dict[str, str]:
    """The SHA-256 of each of the suite's programs, by its path."""
    files = store.bundle(payload.bundle).files
    return {path: files[path].sha256 for path in suite.programs() if path in files}


def modules(store: Store, payload: Payload, paths: Iterable[str]) -> dict[str, Needs]:
    """The modules in the named files, and in the `.spv` files of the named folders."""
    bundle = store.bundle(payload.bundle)
    found: dict[str, Needs] = {}
    for path in paths:
        if not (files := bundle.under([path]).files):
            raise InputError(f"shader {path} is not among the suite's files")
        for name, file in files.items():
            if name == path or name.lower().endswith(".spv"):
                found |= _read(name, store.blobs.path(file.sha256))
    return found


def all_modules(store: Store, suite: Suite, payload: Payload) -> dict[str, Needs]:
    needed = [path for paths in suite.needs_shaders.values() for path in paths]
    for path in needed:
        if not modules(store, payload, [path]):  # Or its tests would go to any device.
            raise InputError(f"needs_shaders: there is no SPIR-V in {path}; name .spv files, or their folder")
    return modules(store, payload, [*suite.shaders, *needed])


@lru_cache(maxsize=8192)
def _read(name: str, blob: Path) -> dict[str, Needs]:
    return read_modules(name, blob.read_bytes())
