"""Evidence that a build failed because its builder ran out of disk or memory."""

import errno
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from testrack.builder.errors import BreakdownError, BuildError

FULL_DISK = (errno.ENOSPC, errno.EDQUOT)
_FULL_BYTES = 64 << 10
# A tool removes what it could not finish, so the moment at which nothing was free is easily missed.
_NEARLY_FULL_BYTES = 64 << 20
_NEARLY_FULL_SHARE = 0.05


class Strain:
    """Watches the disks of `folder` and of temporary files, and the kernel's kills for memory."""

    def __init__(self, folder: Path) -> None:
        self._folders = (folder, Path(tempfile.gettempdir()))
        self._oom_kills = _oom_kills()
        self._full: Path | None = None
        self._nearly_full: Path | None = None

    def sample(self) -> None:
        for folder in self._folders:
            disk = os.statvfs(folder)
            if not disk.f_blocks:
                continue  # It has no limit, or tells none.
            free_bytes = disk.f_frsize * (disk.f_bavail if os.geteuid() else disk.f_bfree)
            if free_bytes < _FULL_BYTES or (disk.f_files and not disk.f_favail):
                self._full = folder
            elif free_bytes < min(_NEARLY_FULL_BYTES, disk.f_frsize * disk.f_blocks * _NEARLY_FULL_SHARE):
                self._nearly_full = folder

    @contextmanager
    def judging(self) -> Iterator[None]:
        """Takes the blame for the block's failure, and for a success that a full disk may have cut short."""
        try:
            yield
        except BuildError as error:
            self.sample()
            if folder := self._full or self._nearly_full:
                raise full_disk(folder) from error
            if _oom_kills() > self._oom_kills:
                raise BreakdownError(
                    f"it ran out of memory, and the kernel killed a process:\n{error}"
                ) from error
            raise
        except OSError as error:
            self.sample()  # A failed write does not name its file.
            if error.errno in FULL_DISK and self._full:
                raise full_disk(self._full) from error
            raise
        if self._full == self._folders[0]:
            raise full_disk(self._folders[0])


def full_disk(place: Path | str) -> BreakdownError:
    return BreakdownError(f"its disk is full at {place}; free some space there")


def _oom_counters() -> list[Path]:
    """Our control group's comes first, since the host may have other tenants."""
    counters = [Path("/proc/vmstat")]
    with suppress(OSError):
        group = Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()
        counters.insert(0, Path(f"/sys/fs/cgroup{group}/memory.events"))
    return counters


def _oom_kills() -> int:
    for counter in _oom_counters():
        with suppress(OSError):
            if count := re.search(r"^oom_kill (\d+)$", counter.read_text(), re.MULTILINE):
                return int(count[1])
    return 0
