"""What a suite's devices get, and what those files say about the devices that they need."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path

from jobs.bundle import Bundle, total_bytes
from jobs.ctest.listing import Listing
from jobs.errors import InputError
from jobs.file_roles import is_program
from jobs.libraries import libraries_in
from jobs.paths import is_glob, matches_glob, within
from jobs.spec.job import Suite
from jobs.vulkan.spirv import Needs, StoredModule, modules_in
from jobs.vulkan.tracer import STAND_INS
from jobs.wire.wants import Wants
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
    wants = Wants.of(neighbours)
    paths = [*wants.paths, *(query.listing for query in wants.ctest)]
    tree = store.bundle(run.snapshot.bundle)
    borrowed, inputs = (
        store.bundle(each) if each else Bundle() for each in (run.submission.borrowed, run.submission.inputs)
    )
    own = real_files(tree, paths) | {
        name: tree.files[name] for name in chain(*inputs.needs.values()) if name in tree.files
    }
    bundle = _overlaid([borrowed.under(paths), Bundle.model_construct(files=own), inputs])
    outputs: tuple[str, ...] = ()
    if build and build.bundle:
        outputs = job.builds[build.name].outputs
        fresh = {name: file for name, file in bundle.files.items() if not within(name, outputs)}
        bundle = _overlaid([bundle.model_copy(update={"files": fresh}), store.bundle(build.bundle)])
    programs = [path for each in neighbours for path in _programs(store, each, bundle)]
    bundle = with_libraries(store, bundle, tree, programs, wants.library_path)
    bundle = bundle.under([*outputs, *paths, STAND_INS]).with_executable(programs)
    _check(store, suite, bundle, build)
    tracer = (STAND_INS,) if suite.asks_for_tracing and bundle.under([STAND_INS]).files else ()
    return Payload(
        slot=f"{job.name}/{build.name}" if build else job.name,
        bundle=store.blobs.put_bundle(bundle),
        paths=(*outputs, *suite.paths(), *(query.listing for query in Wants.of([suite]).ctest), *tracer),
    )


def _overlaid(parts: Sequence[Bundle]) -> Bundle:
    files = {name: file for part in parts for name, file in part.files.items()}
    needs = {name: needed for part in parts for name, needed in part.needs.items()}
    return Bundle.model_construct(files=files, needs=needs)


def with_libraries(
    store: Store, bundle: Bundle, tree: Bundle, programs: Iterable[str], search: Sequence[str]
) -> Bundle:
    """For programs that come straight from a commit: nobody has yet looked for their libraries in it."""
    if not (unknown := [program for program in programs if program not in bundle.needs]):
        return bundle
    libraries = real_files(tree, (name for name in (*tree.files, *tree.links) if ".so" in name))
    known = Bundle.model_construct(files=libraries | bundle.files)
    needs = {program: tuple(libraries_in(known, store.blobs, program, search).found) for program in unknown}
    return known.model_copy(update={"needs": bundle.needs | needs})


def _check(store: Store, suite: Suite, bundle: Bundle, build: Build | None) -> None:
    where = f'neither in the source nor among the outputs of build "{build.name}"' if build else "missing"
    for path in suite.paths():
        if not bundle.under([path]).files:
            raise InputError(f"{path} is {where}")
    found = _programs(store, suite, bundle)
    for glob in suite.programs():
        if not any(name == glob or matches_glob(name, glob) for name in found):
            raise InputError(f"{glob} is not a program, and matches none")
    for query in Wants.of([suite]).ctest:
        if query.listing not in bundle.files:
            raise InputError(f"nothing has built {query.folder}; give the suite a `build` that does")


def _programs(store: Store, suite: Suite, bundle: Bundle) -> list[str]:
    """The files that the suite's programs stand for."""
    found = []
    for path in suite.programs():
        if path in bundle.files:
            found.append(path)
        elif is_glob(path):
            matches = sorted(name for name in bundle.files if matches_glob(name, path))
            found += [
                name for name in matches if is_program(name, store.blobs.path(bundle.files[name].sha256))
            ]
    for query in Wants.of([suite]).ctest:
        if file := bundle.files.get(query.listing):
            found += filter(bundle.files.__contains__, _listed_programs(store.blobs.path(file.sha256)))
    return list(dict.fromkeys(found))


@lru_cache(maxsize=64)
def _listed_programs(blob: Path) -> list[str]:
    """A run asks several times, under the write lock."""
    return Listing.model_validate_json(blob.read_bytes()).programs()


def size_bytes(store: Store, payload: Payload) -> int:
    return total_bytes(store.bundle(payload.bundle).under(payload.paths).files)


def programs(store: Store, suite: Suite, payload: Payload) -> dict[str, str]:
    """The SHA-256 of each of the suite's programs, by its path."""
    bundle = store.bundle(payload.bundle)
    return {path: bundle.files[path].sha256 for path in _programs(store, suite, bundle)}


def modules(store: Store, payload: Payload, paths: Iterable[str]) -> dict[str, Needs]:
    return {name: module.needs for name, module in _modules(store, payload, paths).items()}


def module_digests(store: Store, payload: Payload, paths: Iterable[str]) -> dict[str, str]:
    return {name: module.sha256 for name, module in _modules(store, payload, paths).items()}


def _modules(store: Store, payload: Payload, paths: Iterable[str]) -> dict[str, StoredModule]:
    """The modules in the named files, and in the `.spv` files of the named folders."""
    found: dict[str, StoredModule] = {}
    for path in paths:
        bundle = store.bundle(payload.bundle)
        if not (files := bundle.under([path]).files):
            raise InputError(f"shader {path} is not among the suite's files")
        for name, file in files.items():
            is_matched_binary = matches_glob(name, path) and name in bundle.needs
            if name.lower().endswith(".spv") or name == path or is_matched_binary:
                found |= _read(name, store.blobs.path(file.sha256))
    return found


def all_modules(store: Store, suite: Suite, payload: Payload) -> dict[str, Needs]:
    needed = [path for paths in suite.needs_shaders.values() for path in paths]
    for path in needed:
        if not modules(store, payload, [path]):  # Or its tests would go to any device.
            raise InputError(f"needs_shaders: there is no SPIR-V in {path}; name .spv files, or their folder")
    return modules(store, payload, suite.shader_paths)


@lru_cache(maxsize=8192)
def _read(name: str, blob: Path) -> dict[str, StoredModule]:
    return modules_in(name, blob.read_bytes())
