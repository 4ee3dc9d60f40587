"""Why a failure on the base may come from how the base was put together, and so excuse nothing."""

import re
from collections.abc import Mapping
from functools import cached_property

from testrack.core.file_roles import is_data
from testrack.core.harnesses.file_kinds import ENCRYPTED, LFS_POINTER, kind_by_start
from testrack.core.job_file.job import Suite
from testrack.core.outcomes import Cause
from testrack.core.sources import Snapshot
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle, File
from testrack.messages.results import Result
from testrack.server.questions import wording
from testrack.server.runs.planning.links import real_files

_POINTER_BYTES = range(120, 400)
_START_BYTES = 64
_SHELL_REFUSED = re.compile(r"^(?:Exit status 12[67]\.|The device cannot start )", re.MULTILINE)


def of_failure(result: Result) -> str:
    """A program that cannot start on the device fails alike at every commit."""
    if result.cause in (Cause.MISSING_LIBRARY, Cause.WRONG_ARCHITECTURE) or _SHELL_REFUSED.search(
        result.message
    ):
        return "a program did not start on either side"
    return ""


class Trees:
    """The base's files beside the change's. `borrowed` are those that the base gets from the change."""

    def __init__(self, blobs: BlobStore, base: Snapshot, change: Snapshot, borrowed: str | None) -> None:
        self._blobs, self._base, self._change = blobs, base, change
        self._old, self._new = blobs.bundle(base.bundle), blobs.bundle(change.bundle)
        self._borrowed = blobs.bundle(borrowed) if borrowed else Bundle()

    def of_suite(self, suite: Suite) -> str:
        """`suite` is as the base runs it. Empty if there is no doubt."""
        if self._base.dirty:
            return "the base lacks a submodule that could not be fetched"
        paths = suite.paths()
        inputs = self._borrowed.under(paths).files | real_files(self._old, paths)
        if pointers := self._pointers if suite.build else self._of_kind(inputs, LFS_POINTER):
            return f"the base has only git LFS pointers for {wording.names(pointers)}; run `git lfs pull`"
        if locked := self._of_kind(inputs, ENCRYPTED):
            return f"git-crypt has not unlocked {wording.names(locked)}"
        added = {name: file for name, file in real_files(self._new, paths).items() if name not in inputs}
        if lacked := [name for name, file in added.items() if self._may_be_in_no_commit(name, file)]:
            return f"the base ran without {wording.names(lacked)}"
        return ""

    @cached_property
    def _pointers(self) -> list[str]:
        """A build can read any file."""
        small = {name: file for name, file in self._old.files.items() if file.size in _POINTER_BYTES}
        return self._of_kind(small, LFS_POINTER)

    def _may_be_in_no_commit(self, name: str, file: File) -> bool:
        """A working tree can hold files that are untracked, and ignored code, which is never borrowed."""
        if self._change.parents:
            return False
        return self._change.dirty or not is_data(name, file, self._blobs)

    def _of_kind(self, files: Mapping[str, File], kind: str) -> list[str]:
        return [name for name, file in files.items() if kind_by_start(self._start(file)) == kind]

    def _start(self, file: File) -> bytes:
        with self._blobs.path(file.sha256).open("rb") as content:
            return content.read(_START_BYTES)
