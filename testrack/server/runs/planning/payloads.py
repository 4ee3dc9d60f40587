"""What a suite's devices get, and what those files say about the devices that they need."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache, partial
from itertools import chain
from pathlib import Path

from testrack.core.ctest.listing import Listing
from testrack.core.elf import is_elf
from testrack.core.errors import InputError
from testrack.core.file_roles import is_program
from testrack.core.job_file.job import Suite
from testrack.core.libraries import libraries_in
from testrack.core.paths import folders_of, is_glob, matches_glob, within
from testrack.core.storage.bundle import Bundle, total_bytes
from testrack.core.storage.parts import Tree
from testrack.core.vulkan.tracer import STAND_INS
from testrack.core.wire.wants import Wants
from testrack.core.wire.work import Payload
from testrack.messages.submission import Selection, Submission
from testrack.server.runs.modules import check_modules
from testrack.server.runs.planning.links import real_files
from testrack.server.scheduling.eligibility import Fit, GroupPlan, fits
from testrack.server.store.database import Store, Transaction
from testrack.server.store.schema.runs import Build, Run

_SMALL_PAYLOAD_BYTES = 32 << 20


def group_plan(db: Transaction, run: Run, suite: str, build: Build | None) -> GroupPlan:
    """The files of all the build's suites are read at the first call, and with the write lock free."""
    assert run.snapshot
    name, outputs = (build.name, build.bundle) if build else (None, None)
    # In a folder of their own, other commits' files need not be swapped with the parent's at every turn.
    is_other = run.parent_id and db.get_one(Run, run.parent_id).snapshot != run.snapshot
    workdir = "/".join(filter(None, (run.job, name))) + (" (other commit)" if is_other else "")
    read = partial(_plans, db.store, run.submission, run.snapshot.bundle, name, outputs, workdir)
    if isinstance(plan := db.reading(run, ("plans", name), read)[suite], str):
        raise InputError(plan)
    return plan


def _plans(
    store: Store, asked: Submission, source: str, build: str | None, built: str | None, workdir: str
) -> dict[str, GroupPlan | str]:
    """By suite, or what is wrong with it. The suites of one build share a folder on the device."""
    job = asked.job
    suites = {name: each for name, each in job.suites.items() if build in (each.build or (None,))}
    outputs = job.builds[build].outputs if build and built else ()
    bundle = _assembled(store, asked, source, list(suites.values()), built, outputs)
    shared = Payload(workdir=workdir, bundle=store.blobs.put_bundle(bundle), paths=outputs)
    has_stand_ins = bool(bundle.under([STAND_INS]).files)
    binaries_fit = cache(lambda digests: Fit().for_programs(map(store.blobs.path, digests)))

    def plan(suite: Suite, selections: Sequence[Selection]) -> GroupPlan:
        _check(store, suite, bundle, build)
        listings = (query.listing for query in Wants.of([suite]).ctest)
        tracer = (STAND_INS,) if suite.asks_for_tracing and has_stand_ins else ()
        payload = shared.model_copy(update={"paths": (*outputs, *suite.paths(), *listings, *tracer)})
        check_modules(store, suite, payload)
        programs = {path: bundle.files[path].sha256 for path in _programs(store, suite, bundle)}
        libraries = (file.sha256 for file in bundle.under(programs).files.values())
        binaries = tuple(dict.fromkeys([*programs.values(), *libraries]))
        tests = (
            [test for selection in selections for test in selection.tests]
            if all(selection.tests for selection in selections)
            else []
        )
        return GroupPlan(
            fit=fits(job, suite, asked.device)[build].with_binaries(binaries_fit(binaries)),
            payload=payload,
            is_small=total_bytes(bundle.under(payload.paths).files) <= _SMALL_PAYLOAD_BYTES,
            programs=tuple(programs),
            binary_sha256=binaries[0] if len(programs) == 1 and suite.programs() else None,
            tests=tuple(dict.fromkeys(tests)),
            unlisted=any(selection.unlisted for selection in selections),
        )

    plans: dict[str, GroupPlan | str] = {}
    for name in filter(suites.__contains__, asked.suites):
        try:
            plans[name] = plan(
                suites[name], [selection for selection in asked.selections if selection.suite == name]
            )
        except InputError as error:
            plans[name] = str(error)
    return plans


def _assembled(
    store: Store,
    asked: Submission,
    source: str,
    suites: list[Suite],
    built: str | None,
    outputs: Sequence[str],
) -> Bundle:
    wants = Wants.of(suites)
    paths = [*wants.paths, *(query.listing for query in wants.ctest)]
    tree = store.blobs.tree(source)
    borrowed, inputs = (store.bundle(each) if each else Bundle() for each in (asked.borrowed, asked.inputs))
    own = real_files(tree, paths) | {
        name: tree.files[name] for name in chain(*inputs.needs.values()) if name in tree.files
    }
    bundle = _overlaid([borrowed.under(paths), Bundle.model_construct(files=own), inputs])
    if built:
        fresh = {name: file for name, file in bundle.files.items() if not within(name, outputs)}
        bundle = _overlaid([bundle.model_copy(update={"files": fresh}), store.bundle(built)])
    programs = list(dict.fromkeys(path for each in suites for path in _programs(store, each, bundle)))
    bundle = with_libraries(store, bundle, tree, programs, wants.library_path)
    bundle = bundle.under([*outputs, *paths, STAND_INS]).with_executable(programs)
    if both := bundle.files.keys() & folders_of(bundle.files):  # The device would get the blame.
        raise InputError(f"{min(both)} is both a file and a folder")
    return bundle


def _overlaid(parts: Sequence[Bundle]) -> Bundle:
    files = {name: file for part in parts for name, file in part.files.items()}
    needs = {name: needed for part in parts for name, needed in part.needs.items()}
    return Bundle.model_construct(files=files, needs=needs)


def with_libraries(
    store: Store, bundle: Bundle, tree: Bundle | Tree, programs: Iterable[str], search: Sequence[str]
) -> Bundle:
    """For programs that come straight from a commit: nobody has yet looked for their libraries in it."""
    digests = {name: bundle.files[name].sha256 for name in programs if name not in bundle.needs}
    store.blobs.fetch(digests.values())
    unknown = [name for name, digest in digests.items() if is_elf(store.blobs.path(digest))]
    if not unknown:
        return bundle
    libraries = real_files(tree, (name for name in (*tree.files, *tree.links) if ".so" in name))
    known = Bundle.model_construct(files=libraries | bundle.files)
    needs = {program: tuple(libraries_in(known, store.blobs, program, search).found) for program in unknown}
    return known.model_copy(update={"needs": bundle.needs | needs})


def _check(store: Store, suite: Suite, bundle: Bundle, build: str | None) -> None:
    where = f'neither in the source nor among the outputs of build "{build}"' if build else "missing"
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
    """A run asks several times."""
    return Listing.model_validate_json(blob.read_bytes()).programs()
