"""The state of the code that a run tests."""

import posixpath
import re
from typing import Literal

from testrack.core.record import Record
from testrack.core.storage.bundle import Digest


class Snapshot(Record):
    """A tree that is already stored."""

    kind: Literal["snapshot"] = "snapshot"
    bundle: Digest
    commit: str | None = None
    parents: tuple[str, ...] = ()
    """Of a commit that was checked out."""
    subject: str = ""
    committed_at: float | None = None
    branch: str | None = None
    dirty: bool = False


class GitSource(Record):
    """A tree that a builder has yet to check out, submodules included."""

    kind: Literal["git"] = "git"
    url: str
    ref: str
    directory: str = "."
    """The folder of the repository that is the root of the job's paths."""
    merge_base_with: str | None = None
    """Take the merge base of `ref` and this, in place of `ref`."""
    history_since: str | None = None
    """Also list the first-parent commits after this one, up to `ref`."""

    @property
    def folder_name(self) -> str:
        """What the job's root is called in a plain `git clone`."""
        repository = re.sub(r"/?\.git$", "", self.url.rstrip("/"))
        return re.split("[/:]", posixpath.normpath(f"{repository}/{self.directory}"))[-1]


Source = Snapshot | GitSource
