"""A build folder. Builds may have left anything in it, so no link in it is ever followed."""

import os
import stat
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from jobs.blobs import BlobStore
from jobs.build.storing import CLOCK_TICK_S
from jobs.build.tree import entries
from jobs.build.watch import Watch
from jobs.bundle import Bundle, File
from jobs.files import signature
from jobs.paths import folders_of, parents
from jobs.record import Record


class Placed(Record):
    """A file, or a link's target, as it was written."""

    content: File | str
    signature: str


def contents(source: Bundle) -> dict[str, File | str]:
    return {**source.files, **source.links}


def _is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def erase(path: Path) -> None:
    if _is_folder(path):
        path.chmod(stat.S_IRWXU)  # Bazel and Go leave folders read-only.
        for child in path.iterdir():
            erase(child)
        path.rmdir()
    else:
        path.unlink(missing_ok=True)


def make_folder(path: Path) -> None:
    """Whatever else has that name is removed."""
    if not _is_folder(path):
        path.unlink(missing_ok=True)
        path.mkdir()
    elif not os.access(path, os.R_OK | os.W_OK | os.X_OK):
        path.chmod(stat.S_IRWXU)


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root

    def make_parents(self, names: Iterable[str]) -> None:
        for folder in sorted(folders_of(names)):
            make_folder(self.root / folder)

    def write(self, name: str, content: bytes) -> None:
        self.make_parents([name])
        erase(self.root / name)
        (self.root / name).write_bytes(content)

    def signatures(self, paths: Iterable[str]) -> dict[str, str]:
        """Of what lies at or under `paths`."""
        found = (name for path in paths if self._reaches(path) for name in entries(self.root, path))
        return {name: self._signature(name) for name in found}

    def _reaches(self, name: str) -> bool:
        return all(_is_folder(self.root / parent) for parent in parents(name))

    def remove(self, name: str) -> None:
        """Folders that are left empty go too."""
        if self._reaches(name):
            erase(self.root / name)
            with suppress(OSError):
                for parent in reversed(parents(name)):
                    (self.root / parent).rmdir()

    def clear(self, paths: Iterable[str], keep: Collection[str]) -> set[str]:
        """Remove what lies at or under `paths`, and say what that was."""
        removed = self.signatures(paths).keys() - set(keep)
        for name in removed:
            self.remove(name)
        return removed

    def sync(
        self, source: Bundle, before: Mapping[str, Placed], blobs: BlobStore, watch: Watch
    ) -> dict[str, Placed]:
        """Write the files that differ from `before` or that a build altered. They get the time of now."""
        wanted = contents(source)
        for name in before.keys() - wanted.keys():
            self.remove(name)
        self.make_parents(wanted)
        placed = {
            name: old
            for name, old in before.items()
            if old.content == wanted.get(name) and old.signature == self._signature(name)
        }
        stale = {name: content for name, content in wanted.items() if name not in placed}
        blobs.fetch({content.sha256 for content in stale.values() if isinstance(content, File)})
        for name, content in stale.items():
            watch.check()
            path = self.root / name
            erase(path)
            if isinstance(content, File):
                blobs.copy_to(path, content)
            else:
                path.symlink_to(content)
            placed[name] = Placed(content=content, signature=self._signature(name))
        time.sleep(CLOCK_TICK_S)  # So that a step's edit cannot get the time stamp that was just recorded.
        return placed

    def _signature(self, name: str) -> str:
        try:
            return signature((self.root / name).lstat())
        except FileNotFoundError:
            return ""
