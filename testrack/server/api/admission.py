"""What is asked of a submission from outside, and not of those that the server makes itself."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import partial

from fastapi import HTTPException

from testrack.core.errors import InputError
from testrack.core.job_file.mapping import quoted
from testrack.core.paths import folders_of
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import File
from testrack.core.storage.parts import Tree
from testrack.messages.submission import Submission
from testrack.server.runs.submitting.new_run import submit
from testrack.server.store.database import Store, Transaction
from testrack.server.store.schema.runs import Run

_SAME_FOR_ONE_KEY = ("job", "source", "selections", "device", "question", "branch", "pr")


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
        _require(blobs.absent([digest]))
        if not blobs.is_index(digest):
            _check_files(blobs, store.bundle(digest).files)
            continue
        _require(blobs.lacking_parts(blobs.listed_in(digest)))
        tree = blobs.tree(digest)
        for number, part in enumerate(tree.parts):
            blobs.notes.recall(part, "admitted", partial(_check_part, blobs, tree, number))


def _require(missing: Sequence[str]) -> None:
    if missing:
        raise InputError(f"upload the source first: {len(missing)} blobs are missing, such as {missing[0]}")


def _check_part(blobs: BlobStore, tree: Tree, number: int) -> None:
    _check_files(blobs, tree.part(number))


def _check_files(blobs: BlobStore, files: Mapping[str, File]) -> None:
    _require(blobs.absent({file.sha256 for file in files.values()}))
    for name, file in files.items():
        if (size := blobs.size(file.sha256)) != file.size:
            raise InputError(f"{quoted(name)} has {size:,} bytes, but its bundle says {file.size:,}")
    if both := files.keys() & folders_of(files):
        raise InputError(f"{quoted(min(both))} is both a file and a folder")
