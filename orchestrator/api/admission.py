"""What is asked of a submission from outside, and not of those that the server makes itself."""

import hashlib
from pathlib import PurePosixPath

from fastapi import HTTPException

from jobs.errors import InputError
from jobs.spec.section import quoted
from orchestrator.messages.submission import Submission
from orchestrator.runs.submitting import submit
from orchestrator.store.database import Store, Transaction
from orchestrator.store.schema.runs import Run

_SAME_FOR_ONE_KEY = ("job", "source", "picks", "device", "inquiry", "branch", "pr")


def admit(db: Transaction, submission: Submission) -> Run:
    if submission.schedule:
        raise InputError("only the server starts a schedule's runs; leave out `schedule`")
    # No caller's key can then stand in the way of a night's run or a pull request's.
    key = submission.key and f"api/{hashlib.sha256(submission.key.encode()).hexdigest()}"
    run = submit(db, submission.model_copy(update={"key": key}))
    for part in _SAME_FOR_ONE_KEY:
        if getattr(run.submission, part) != getattr(submission, part):
            raise HTTPException(409, f"run {run.id} has this key, but another {part}; give a new key")
    return run


def check_bundles(store: Store, submission: Submission) -> None:
    """A device that could not take a bundle's files would get the blame. Call it without the write lock."""
    blobs = store.blobs
    for digest in submission.bundles:
        if missing := blobs.absent([digest]) or blobs.absent(store.bundle(digest).digests()):
            raise InputError(
                f"upload the source first: {len(missing)} blobs are missing, such as {missing[0]}"
            )
        files = store.bundle(digest).files
        for name, file in files.items():
            if (size := blobs.path(file.sha256).stat().st_size) != file.size:
                raise InputError(f"{quoted(name)} has {size:,} bytes, but its bundle says {file.size:,}")
        folders = {PurePosixPath(name.rpartition("/")[0]) for name in files}
        if both := files.keys() & {str(path) for folder in folders for path in (folder, *folder.parents)}:
            raise InputError(f"{quoted(min(both))} is both a file and a folder")
