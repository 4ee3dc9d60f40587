"""The states of a job's source that commands send to a farm. The user's checkout is only read."""

import os
from pathlib import Path

from testrack.builder.deadline import Deadline
from testrack.builder.git.calls import GIT_TIMEOUT_S, Git
from testrack.builder.git.checkout import checkout, locate
from testrack.builder.git.clones import cloned
from testrack.cli.options import say
from testrack.core.errors import InputError
from testrack.core.home import home
from testrack.core.job_file.job import GitRemote, Job
from testrack.core.job_file.loading import LoadedJob
from testrack.core.sources import GitSource, Snapshot
from testrack.core.storage.blobs import BlobStore
from testrack.messages.questions import AgainstBase
from testrack.server.triggers.outbox import job_files


def _blobs() -> BlobStore:
    return BlobStore(home() / "blobs")


def repository_of(loaded: LoadedJob) -> GitSource:
    if isinstance(remote := loaded.job.source, GitRemote):
        return GitSource(url=remote.git, ref=remote.ref)
    assert loaded.root
    top, directory = locate(loaded.root)
    return GitSource(url=str(top), ref="HEAD", directory=directory)


def merge_base(loaded: LoadedJob, ref: str) -> Snapshot:
    source = repository_of(loaded).model_copy(update={"merge_base_with": ref.strip()})
    return checkout(source, _blobs(), home()).snapshot


def against_base(loaded: LoadedJob, ref: str) -> AgainstBase | None:
    """None if the base's job file is faulty. With the change's job, it could excuse that job's faults."""
    base = merge_base(loaded, ref)
    try:
        job = _job_at(loaded, loaded.file, base) if loaded.root and loaded.file else None
    except InputError as error:
        say(f"The base is not run and excuses nothing, since its job file cannot be read:\n{error}")
        return None
    return AgainstBase(base=base, job=job)


def _job_at(loaded: LoadedJob, job_file: Path, base: Snapshot) -> Job | None:
    """None if the job file lies outside the repository."""
    top = repository_of(loaded).url
    name = os.path.relpath(job_file.parent.resolve() / job_file.name, top)
    if name.startswith("../"):
        return None
    assert base.commit
    if not Git.for_user(Path(top)).configured(GIT_LITERAL_PATHSPECS="1")("ls-tree", base.commit, "--", name):
        return loaded.job.model_copy(update={"expectations": ()})  # It is new, and so are all of these.
    return job_files.read(top, base.commit, name, home(), runs_filters=True).job


def span(loaded: LoadedJob, good: str, bad: str) -> tuple[str, GitSource]:
    """The good commit's hash, and the source at the bad one."""
    source = repository_of(loaded)
    with cloned(source.url, home(), Deadline("reading the history", GIT_TIMEOUT_S)) as clone:
        older, newer = clone.resolve(good.strip()), clone.resolve(bad.strip())
        if clone.history.ask("merge-base", older, newer) in (None, newer):
            raise InputError(f"--good {good} must be an older commit in the history of --bad {bad}")
    return older, source.model_copy(update={"ref": newer})
