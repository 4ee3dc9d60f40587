"""Knowing, from one `stat`, that a blob has not changed since its hash was checked.

A seal is an mtime of about now, whose last six digits follow from the blob's name and size. A write replaces
it. Setting it back, or copying the file with its times, moves the ctime away from it. A blob without a seal
is not damaged, only unchecked.
"""

import os
import time
import zlib
from pathlib import Path

_MARK_NS = 10**6
_CTIME_WITHIN_NS = 50 * 10**6
"""The clock that gives the ctime moves in ticks, and the process may be held up while it seals."""
_RENEW_AFTER_NS = 60 * 10**9


def seal(path: Path | str) -> None:
    """The content must be right, and on the disk."""
    mark = _mark(path, os.stat(path))  # noqa: PTH116
    time_ns = time.time_ns() // _MARK_NS * _MARK_NS + mark
    os.utime(path, ns=(time_ns, time_ns))


def is_sealed(path: Path | str) -> bool:
    """Asking renews the seal, so a blob's mtime is also the time of its last use."""
    try:
        status = os.stat(path)  # noqa: PTH116
        is_marked = status.st_mtime_ns % _MARK_NS == _mark(path, status)
        if not is_marked or abs(status.st_ctime_ns - status.st_mtime_ns) > _CTIME_WITHIN_NS:
            return False
        if abs(time.time_ns() - status.st_mtime_ns) > _RENEW_AFTER_NS:
            seal(path)
    except FileNotFoundError:
        return False
    return True


def _mark(path: Path | str, status: os.stat_result) -> int:
    """Odd, so that a file system with coarser times never shows one by chance."""
    name = os.fspath(path).rpartition("/")[2]
    return zlib.crc32(f"{name} {status.st_size}".encode()) % _MARK_NS | 1
