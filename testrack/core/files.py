"""Writing files so that they outlast a power cut, and noticing that one has changed."""

import ctypes
import os
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

_MOST_SYNCED_SINGLY = 16


def write_whole(path: Path, text: str, mode: int = 0o600) -> None:
    """A reader finds the old content or the new, even if this process is killed or the power is cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with draft_in(path.parent) as draft:
        draft.write_text(text, encoding="utf-8")
        draft.chmod(mode)
        _fsync(draft)
        draft.replace(path)
    _fsync(path.parent)


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """A new file, which is removed unless the block renames it."""
    descriptor, name = tempfile.mkstemp(dir=folder, prefix="partial-")
    os.close(descriptor)
    try:
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def make_durable(folder: Path, paths: Collection[Path]) -> None:
    """Wait until these files of `folder` are on the disk. Many take one sync of the whole file system."""
    if len(paths) <= _MOST_SYNCED_SINGLY:
        for path in (*paths, folder):
            _fsync(path)
    else:
        sync_file_system(folder)


def sync_file_system(folder: Path) -> None:
    if sys.platform != "linux":
        os.sync()
        return
    with opened(folder) as descriptor:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(folder))


def signature(status: os.stat_result) -> str:
    """Changes whenever the file does: unlike mtime, ctime cannot be set back."""
    return f"{status.st_ino} {status.st_mode} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def stamp(status: os.stat_result) -> int:
    """A signature in 64 bits, for where there are very many."""
    return hash((status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def _fsync(path: Path) -> None:
    with opened(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def opened(path: Path | str) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
