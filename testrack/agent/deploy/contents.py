"""What is in a device's cache, what of it can be trusted, and what must go."""

import os
import posixpath
import stat
import zlib
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from pydantic import ValidationError

from testrack.core.paths import folders_of
from testrack.core.storage.bundle import Bundle, File

# A name can hold anything but two slashes in a row.
STAT_FORMAT = "%f,%s,%Y,%z,%n//"
MANIFEST = "manifest"
_END_OF_ENTRY = b"//\n"
_YEAR_1980_S = 315_532_800
_STAMP_RANGE_S = 1 << 30


@dataclass(frozen=True, slots=True)
class CachedFile:
    mode: int
    size: int
    mtime: int
    ctime: str
    """As text that sorts by time. Unlike `mtime`, a test cannot set it back."""


@dataclass(frozen=True, slots=True)
class Contents:
    entries: dict[str, CachedFile]
    """By path in the cache. A link to a file counts as that file."""
    manifest: Bundle
    """What the last complete deploy left in the workdir."""
    boot: bytes
    """The kernel's name for this start of the device."""

    def stamp(self, file: File) -> int:
        """A time long past, so that any write changes it, even one in the second of the push.

        It changes with each boot: adbd does not sync, so a device that went down may have kept only the size.
        """
        return _YEAR_1980_S + zlib.crc32(file.sha256.encode() + self.boot) % _STAMP_RANGE_S

    def holds(self, path: str, file: File) -> bool:
        """Whether the entry is as a push of `file` leaves it, and untouched since its folder's manifest."""
        entry, manifest = self.entries.get(path), self.entries.get(manifest_of(path))
        if not (entry and manifest and stat.S_ISREG(entry.mode) and entry.ctime <= manifest.ctime):
            return False
        access = stat.S_IRUSR | (stat.S_IXUSR if file.executable else 0)
        found = (entry.size, entry.mtime, entry.mode & (stat.S_IRUSR | stat.S_IXUSR))
        return found == (file.size, self.stamp(file), access)

    def intact(self, folder: str, bundle: Bundle) -> dict[str, File]:
        return {
            path: file
            for path, file in bundle.files.items()
            if self.manifest.files.get(path) == file and self.holds(f"{folder}/{path}", file)
        }

    def stale(self, folder: str, intact: Collection[str], wanted: Iterable[str]) -> list[str]:
        """The topmost entries in `folder` that are neither intact files nor folders of wanted ones."""
        folders = {folder} | {f"{folder}/{parent}" for parent in folders_of(wanted)}
        return [
            path
            for path, entry in self.entries.items()
            if posixpath.dirname(path) in folders
            and path.removeprefix(f"{folder}/") not in intact
            and not (path in folders and stat.S_ISDIR(entry.mode))
        ]

    def lacked_folders(self, paths: Iterable[str]) -> list[str]:
        """The folders of `paths` that were not seen to be there."""
        folders = {path for path, entry in self.entries.items() if stat.S_ISDIR(entry.mode)}
        return sorted(set(map(posixpath.dirname, paths)) - folders)

    def in_the_way(self, paths: Collection[str]) -> list[str]:
        """The entries that lie at `paths`, or where those need a folder."""
        folders = folders_of(paths)
        return [
            path
            for path, entry in self.entries.items()
            if path in paths or (path in folders and not stat.S_ISDIR(entry.mode))
        ]


def manifest_of(path: str) -> str:
    """The file that is pushed last to the cache's folder in which `path` lies."""
    return f"{path.partition('/')[0]}/{MANIFEST}"


def read_contents(listing: bytes) -> Contents:
    """Read the boot's line, entries in `STAT_FORMAT`, an empty entry, and the manifest.

    A link's target follows the link.
    """
    boot, _, listing = listing.partition(b"\n")
    lines, _, manifest = listing.partition(_END_OF_ENTRY * 2)
    entries: dict[str, CachedFile] = {}
    for line in lines.split(_END_OF_ENTRY):
        mode, size, mtime, ctime, path = os.fsdecode(line).split(",", 4)
        entry = CachedFile(int(mode, 16), int(size), int(mtime), ctime)
        if path not in entries or stat.S_ISREG(entry.mode):
            entries[path] = entry
    with suppress(ValidationError):
        return Contents(entries, Bundle.model_validate_json(manifest), boot)
    return Contents(entries, Bundle(), boot)


def evictions(sizes: Mapping[str, int], room_bytes: int) -> list[str]:
    """Which of `sizes`, most recently used first, must go for the rest to fit."""
    names = list(sizes)
    for index, name in enumerate(names):
        room_bytes -= sizes[name]
        if room_bytes < 0:
            return names[index:]
    return []
