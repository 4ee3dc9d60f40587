"""What a command sends of the user's own files: the source as it is now, and what lies outside it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from testrack.builder.cmake_cache import read_cache
from testrack.builder.gathering import Gathered
from testrack.builder.git.calls import Git
from testrack.builder.inputs import gather_inputs, store_inputs
from testrack.builder.origins import Origins
from testrack.builder.snapshot import snapshot
from testrack.builder.tree import entries, expand
from testrack.cli.sources import repository_of
from testrack.core.elf import is_elf
from testrack.core.file_roles import is_data
from testrack.core.home import home
from testrack.core.job_file.job import Suite
from testrack.core.job_file.loading import LoadedJob
from testrack.core.paths import is_glob, parents, within
from testrack.core.sources import Snapshot, Source
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle
from testrack.core.wire.wants import Wants
from testrack.messages.submission import Selection


class Sent(NamedTuple):
    source: Source
    inputs: str | None
    """The bundle of what suites need and builds do not see."""


def origins_of(loaded: LoadedJob) -> Origins:
    return Origins({**loaded.inputs, ".": loaded.root} if loaded.root else loaded.inputs)


def source_of(loaded: LoadedJob, selections: Sequence[Selection] = ()) -> Sent:
    job, origins, blobs = loaded.job, origins_of(loaded), BlobStore(home() / "blobs")
    suites = [job.suites[name] for name in [selection.suite for selection in selections] or job.suites]
    source: Source
    if loaded.root is None:
        source, gathered = repository_of(loaded), gather_inputs(origins, suites, {})
    else:
        outputs, withheld = _left_by_own_builds(loaded, loaded.root)
        paths = Wants.of(suites).outside_of(loaded.inputs).paths
        gathered = gather_inputs(origins, suites, origins.files(paths, lambda name: within(name, outputs)))
        paths = (*_source_paths(loaded), *_own_libraries(gathered, origins))
        source = snapshot(
            loaded.root, blobs, home(), paths=paths, whole=bool(job.builds), exclude=outputs + withheld
        )
        for name in [*filter(blobs.tree(source.bundle).files.__contains__, gathered.files)]:
            del gathered.files[name]
    is_needed = job.inputs or gathered.files or any(gathered.needs.values())
    return Sent(source, store_inputs(gathered, origins, blobs, home()) if is_needed else None)


def ignored_inputs(loaded: LoadedJob, tree: Source, *, with_code: bool) -> str | None:
    """A bundle of the suites' files that git ignores, for other commits to borrow.

    Code may have been built from the change. A base that ran it would excuse the change's own faults.
    """
    paths, blobs = _source_paths(loaded), BlobStore(home() / "blobs")
    if not (loaded.root and paths and isinstance(tree, Snapshot)):
        return None
    searched = (path.partition("/")[0] if is_glob(path) else path for path in paths)
    listing = ("ls-files", "--others", "--ignored", "--exclude-standard", "--", *searched)
    ignored = set(Git.for_user(loaded.root).entries(*listing))
    files = {
        name: file
        for name, file in blobs.tree(tree.bundle).under(paths).files.items()
        if not ignored.isdisjoint([name, *parents(name)]) and (with_code or is_data(name, file, blobs))
    }
    return blobs.put_bundle(Bundle(files=files)) if files else None


def _source_paths(loaded: LoadedJob) -> tuple[str, ...]:
    """What goes into the source even if git ignores it.

    That holds for every complete suite, so that a part of the job has the same source as the whole.
    """
    suites = (suite for name, suite in loaded.job.suites.items() if name not in loaded.incomplete)
    wants = Wants.of(suite for suite in suites if not _may_name_outputs(loaded, suite))
    return wants.outside_of(loaded.inputs).paths


def _own_libraries(gathered: Gathered, origins: Origins) -> set[str]:
    needed = {name for binary in gathered.binaries for name in gathered.needs[binary]}
    in_source = (name for name in needed if origins.root_of(name) == ".")
    return {name for name in in_source if gathered.files[name].is_relative_to(origins.roots["."])}


def _may_name_outputs(loaded: LoadedJob, suite: Suite) -> bool:
    return any(not loaded.job.builds[name].lists_its_outputs for name in suite.build)


def _left_by_own_builds(loaded: LoadedJob, root: Path) -> tuple[list[str], list[str]]:
    """Paths to keep from the job's builds, which would take a file there for one that is up to date.

    Suites never get the user's copy of the first ones, and get that of the others if no build makes it.
    """
    builds = loaded.job.builds
    outputs = [path for build in builds.values() for path in build.outputs]
    withheld: list[str] = []
    for suite in (suite for suite in loaded.job.suites.values() if _may_name_outputs(loaded, suite)):
        names = [name for path in suite.paths() for name in expand(root, path)]
        folders = {folder for name in names for folder in (*parents(name), name)} - {"."}
        outputs += sorted(folder for folder in folders if read_cache(root / folder))
        programs = (name for path in suite.programs() for name in expand(root, path))
        code = [name for name in programs if (root / name).is_file() and is_elf(root / name)]
        code += [each for name in names for each in entries(root, name) if each.lower().endswith(".spv")]
        (outputs if any(builds[name].cmake for name in suite.build) else withheld).extend(code)
    return outputs, withheld
