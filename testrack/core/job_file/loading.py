"""Reads job files."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from testrack.core.errors import InputError
from testrack.core.job_file.absences import absences
from testrack.core.job_file.documents import read_file, refuse_at, validated
from testrack.core.job_file.includes import assemble
from testrack.core.job_file.job import GitRemote, Job
from testrack.core.job_file.mapping import quoted
from testrack.core.job_file.nodes import Node
from testrack.core.paths import leaves_root


@dataclass(frozen=True)
class LoadedJob:
    job: Job
    root: Path | None
    """The resolved source folder; None for a git source."""
    file: Path | None = None
    """None for a job that was made up for a program or a build folder."""
    inputs: Mapping[str, Path] = field(default_factory=dict)
    """The real paths of the job's `inputs`."""
    incomplete: frozenset[str] = frozenset()
    """The suites that lack a file, and were not asked for."""
    documents: tuple[Path, ...] = ()
    """The job file, and those that it names."""

    @property
    def places(self) -> list[Path]:
        """All the files and folders of this machine that the job comes from."""
        return [*self.documents, *self.inputs.values(), *filter(None, [self.root])]

    @property
    def folder_name(self) -> str | None:
        return (self.root and self.root.name) or None


def load_job(path: Path, suites: Collection[str] = ()) -> LoadedJob:
    """Read a job from disk, and check the files that `suites` name, or else those of all its suites."""
    documents = []

    def read(name: str) -> bytes:
        documents.append(Path(os.path.realpath(name)))
        return read_file(Path(name))

    loaded = placed(assemble(str(path), read), path.parent, suites)
    return replace(loaded, file=path, documents=tuple(documents))


def placed(document: Node, folder: Path, suites: Collection[str] = ()) -> LoadedJob:
    """`folder` is what the job's own paths start from."""
    job = validated(document, Job)
    # Path.expanduser would raise on an unknown user.
    paths = {name: folder / os.path.expanduser(path) for name, path in job.inputs.items()}  # noqa: PTH111
    inputs = {name: Path(os.path.realpath(path)) for name, path in paths.items()}
    root = None
    if isinstance(job.source, GitRemote):
        job = _with_absolute_repository(job, job.source, folder)
    else:
        root = Path(os.path.realpath(folder / job.source))
        if not os.path.isdir(root):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
            remedy = "give a folder relative to the job file, or a repository as {git: URL, ref: REF}"
            refuse_at(document, ("source",), f"{quoted(job.source)} is not a folder; {remedy}")
    incomplete = set()
    for location, problem in absences(job, root, inputs):
        if location[0] != "suites" or not suites or location[1] in suites:
            refuse_at(document, location, problem)
        incomplete.add(str(location[1]))
    return LoadedJob(job, root, inputs=inputs, incomplete=frozenset(incomplete))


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
