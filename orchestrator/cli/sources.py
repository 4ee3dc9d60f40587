"""The states of a job's source that commands send to a farm. The user's checkout is only read."""

import os
from pathlib import Path

from jobs import elf
from jobs.blobs import BlobStore
from jobs.build.checkout import checkout, locate
from jobs.build.clones import cloned
from jobs.build.git import GIT_TIMEOUT_S, Git
from jobs.build.snapshot import snapshot
from jobs.build.watch import Watch
from jobs.bundle import Bundle, File
from jobs.errors import InputError
from jobs.home import home
from jobs.paths import parents
from jobs.sources import GitSource, Snapshot, Source
from jobs.spec.job import GitRemote, Job
from jobs.spec.loading import LoadedJob
from jobs.vulkan import instructions
from orchestrator.errands import job_files
from orchestrator.messages.inquiries import AgainstBase

_CODE_STARTS = (elf.MAGIC, instructions.MAGIC, b"#!")


def source_of(loaded: LoadedJob) -> Source:
    if loaded.root is None:
        return repository_of(loaded)
    return _working_tree(loaded.root, loaded.job, whole=bool(loaded.job.builds))


def ignored_inputs(loaded: LoadedJob, *, with_code: bool) -> str | None:
    """A bundle of the suites' inputs that git ignores, for other commits to borrow.

    Code may have been built from the change. A base that ran it would excuse the change's own faults.
    """
    root, paths, blobs = loaded.root, _inputs(loaded.job), _blobs()
    if not (root and paths):
        return None
    git = Git.for_user(root)
    ignored = set(git.entries("ls-files", "--others", "--ignored", "--exclude-standard", "--", *paths))
    inputs = blobs.bundle(_working_tree(root, loaded.job, whole=False).bundle)
    files = {
        name: file
        for name, file in inputs.files.items()
        if not ignored.isdisjoint([name, *parents(name)]) and (with_code or not _is_code(file, blobs))
    }
    return blobs.put_bundle(Bundle(files=files)) if files else None


def _is_code(file: File, blobs: BlobStore) -> bool:
    with blobs.path(file.sha256).open("rb") as content:
        return file.executable or content.read(4).startswith(_CODE_STARTS)


def _working_tree(root: Path, job: Job, *, whole: bool) -> Snapshot:
    outputs = [path for build in job.builds.values() for path in build.outputs]
    return snapshot(root, _blobs(), home(), paths=_inputs(job), whole=whole, exclude=outputs)


def _inputs(job: Job) -> list[str]:
    return [path for suite in job.suites.values() for path in suite.paths()]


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


def against_base(loaded: LoadedJob, job_file: Path, ref: str) -> AgainstBase:
    base = merge_base(loaded, ref)
    return AgainstBase(base=base, job=_job_at(loaded, job_file, base) if loaded.root else None)


def _job_at(loaded: LoadedJob, job_file: Path, base: Snapshot) -> Job | None:
    """None if the job file lies outside the repository."""
    top = repository_of(loaded).url
    name = os.path.relpath(job_file.parent.resolve() / job_file.name, top)
    if name.startswith("../"):
        return None
    assert base.commit
    try:
        return job_files.read(top, base.commit, name, home(), runs_filters=True).job
    except InputError:  # The job is new, and so are all its expectations.
        return loaded.job.model_copy(update={"expectations": ()})


def span(loaded: LoadedJob, good: str, bad: str) -> tuple[str, GitSource]:
    """The good commit's hash, and the source at the bad one."""
    source = repository_of(loaded)
    with cloned(source.url, home(), Watch("reading the history", GIT_TIMEOUT_S)) as clone:
        older, newer = clone.resolve(good.strip()), clone.resolve(bad.strip())
        if clone.history.ask("merge-base", older, newer) in (None, newer):
            raise InputError(f"--good {good} must be an older commit in the history of --bad {bad}")
    return older, source.model_copy(update={"ref": newer})
