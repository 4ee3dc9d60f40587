"""A build folder. Builds may have left anything in it, so no link in it is ever followed."""

import os
import stat
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from testrack.builder.deadline import Deadline
from testrack.builder.storing import CLOCK_TICK_S, name_for
from testrack.builder.tree import entries
from testrack.core.files import opened, signature, stamp
from testrack.core.paths import folders_of, parents
from testrack.core.record import Record
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle, File
from testrack.core.storage.parts import Tree


class Placed(Record):
    """A part of a source, or its links, as it was written."""

    names: list[str]
    contents: str
    """A word for each name. It is needed only if the part has changed, and one text is quick to read."""
    stamps: list[int]


class Synced(NamedTuple):
    placed: dict[str, Placed]
    """By the part's digest."""
    changed: list[str]
    """In the source, since the last sync."""
    removed: set[str]


def contents(source: Bundle) -> dict[str, File | str]:
    return {**source.files, **source.links}


def _word(content: File | str) -> str:
    return content.sha256 + "x" * content.executable if isinstance(content, File) else name_for(content)


def _is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def _is_usable_folder(path: str) -> bool:
    with suppress(OSError):
        mode = os.lstat(path).st_mode
        return stat.S_ISDIR(mode) and mode & stat.S_IRWXU == stat.S_IRWXU
    return False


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
            if not _is_usable_folder(f"{self.root}/{folder}"):  # A `Path` costs more than this does.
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
        self, source: Tree, before: Mapping[str, Placed], blobs: BlobStore, deadline: Deadline
    ) -> Synced:
        """Write the files that differ from `before` or that a build altered. They get the time of now."""
        parts: dict[str, Callable[[], Mapping[str, File | str]]] = {
            digest: partial(source.part, number) for number, digest in enumerate(source.parts)
        }
        parts[name_for(*chain(*sorted(source.links.items())))] = lambda: source.links
        wanted = {key: read() for key, read in parts.items() if key not in before}
        removed = {name for key in before.keys() - parts for name in before[key].names}
        removed = removed.difference(*wanted.values())
        for name in removed:
            self.remove(name)
        same = {key: before[key] for key in parts if key in before}
        self.make_parents(chain(*wanted.values(), *(part.names for part in same.values())))
        placed = {key: part for key, part in same.items() if part.stamps == self._stamps(part.names)}
        wanted |= {key: parts[key]() for key in same.keys() - placed}

        others = (before[key] for key in before.keys() - placed)
        old = {
            name: (word, was)
            for part in others
            for name, word, was in zip(part.names, part.contents.split(), part.stamps, strict=True)
        }
        new = {name: content for part in wanted.values() for name, content in part.items()}
        changed = [name for name in new if name not in old or old[name][0] != _word(new[name])]
        stamps = dict(zip(new, self._stamps(new), strict=True))
        stale = {
            name: new[name] for name in (*changed, *(n for n in new if n in old and old[n][1] != stamps[n]))
        }
        blobs.fetch({content.sha256 for content in stale.values() if isinstance(content, File)})
        for name, content in stale.items():
            deadline.check()
            path = self.root / name
            erase(path)
            if isinstance(content, File):
                blobs.copy_to(path, content)
            else:
                path.symlink_to(content)
            stamps[name] = stamp(path.lstat())
        for key, part in wanted.items():
            words = " ".join(map(_word, part.values()))
            placed[key] = Placed(names=list(part), contents=words, stamps=[stamps[name] for name in part])
        time.sleep(CLOCK_TICK_S)  # So that a step's edit cannot get the time stamp that was just recorded.
        return Synced(placed, changed, removed)

    def _stamps(self, names: Iterable[str]) -> list[int]:
        stamps = []
        with opened(self.root) as root:
            for name in names:
                try:
                    stamps.append(stamp(os.lstat(name, dir_fd=root)))
                except FileNotFoundError:
                    stamps.append(0)
        return stamps

    def _signature(self, name: str) -> str:
        try:
            return signature((self.root / name).lstat())
        except FileNotFoundError:
            return ""
