"""Reads job files."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from jobs.errors import InputError
from jobs.paths import is_glob, leaves_root, within
from jobs.spec.documents import read_file, refuse_at, validated
from jobs.spec.includes import assemble
from jobs.spec.job import GitRemote, Job
from jobs.spec.kinds import KINDS
from jobs.spec.section import Location, closest, quoted


@dataclass(frozen=True)
class LoadedJob:
    job: Job
    root: Path | None
    """The resolved source folder; None for a git source."""

    @property
    def folder_name(self) -> str | None:
        return (self.root and self.root.name) or None


def load_job(path: Path) -> LoadedJob:
    """Read a job from disk, and check that the files it names are in its source."""
    document = assemble(str(path), lambda name: read_file(Path(name)))
    job = validated(document, Job)
    if isinstance(job.source, GitRemote):
        return LoadedJob(_with_absolute_repository(job, job.source, path.parent), None)
    root = Path(os.path.realpath(path.parent / job.source))
    if not os.path.isdir(root):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        remedy = "give a folder relative to the job file, or a repository as {git: URL, ref: REF}"
        refuse_at(document, ("source",), f"{quoted(job.source)} is not a folder; {remedy}")
    for location, name in _source_inputs(job):
        if problem := _problem(root, name, is_program=location[-1] in KINDS and location[-1] != "pytest"):
            refuse_at(document, location, problem)
    return LoadedJob(job, root)


def parse_job(name: str, read: Callable[[str], bytes]) -> Job:
    """Read a job from a repository. `read` takes a path from its root, and raises OSError or InputError."""

    def read_inside(file: str) -> bytes:
        if leaves_root(file):
            raise InputError(f"{file} is outside the repository; move it inside")
        try:
            return read(file)
        except OSError as error:
            raise InputError(f"{file}: {error.strerror or error}; give the path of a YAML file") from None

    return validated(assemble(name, read_inside), Job)


def _with_absolute_repository(job: Job, remote: GitRemote, folder: Path) -> Job:
    """A builder has another working directory than the job file's."""
    if ":" in remote.git:
        return job
    absolute = remote.model_copy(update={"git": os.path.realpath(folder / remote.git)})
    return job.model_copy(update={"source": absolute})


def _source_inputs(job: Job) -> Iterator[tuple[Location, str]]:
    """The paths that must exist before anything is built."""
    for name, build in job.builds.items():
        for index, path in enumerate(build.shaders.sources if build.shaders else ()):
            if not is_glob(path):
                yield ("builds", name, "shaders", "sources", index), path
    for name, suite in job.suites.items():
        outputs = [output for build in suite.build for output in job.builds[build].outputs]
        for location, path in dict.fromkeys(suite.located_paths()):
            if not any(_overlaps(path, output) for output in outputs):
                yield ("suites", name, *location), path


def _overlaps(path: str, output: str) -> bool:
    """One is, or holds, the other."""
    return within(path, [output]) or within(output, [path])


def _problem(root: Path, name: str, *, is_program: bool) -> str | None:
    path = root / name
    try:
        links = (each for each in path.rglob("*") if each.is_symlink())
        if _leaves(root, path):
            return _outside(root, path)
        if not path.exists():
            return f"{quoted(name)} does not exist in {root}; {_remedy_for_missing(root, path)}"
        if is_program and not path.is_file():
            return f"{quoted(name)} is not a file; name the program itself"
        return next((_outside(root, link) for link in links if _leaves(root, link)), None)
    except OSError as error:
        return f"{quoted(name)} cannot be read ({error.strerror}); check its name and permissions"


def _leaves(root: Path, path: Path) -> bool:
    # Path.resolve would raise on a loop of links.
    return not Path(os.path.realpath(path)).is_relative_to(root)


def _outside(root: Path, path: Path) -> str:
    return (
        f"{quoted(str(path.relative_to(root)))} leads outside the source by a symbolic link, to "
        f"{os.path.realpath(path)}; copy it in, or set `source:` to a folder that holds both"
    )


def _remedy_for_missing(root: Path, path: Path) -> str:
    if "*" in str(path.relative_to(root)):
        return "patterns are not expanded here, so name the files or their folder"
    while not path.parent.is_dir():
        path = path.parent
    if close := closest(path.name, [each.name for each in path.parent.iterdir() if each != path]):
        return f"did you mean {quoted(str(path.with_name(close).relative_to(root)))}?"
    return "add it, or have a build of this suite list it in `outputs`"
