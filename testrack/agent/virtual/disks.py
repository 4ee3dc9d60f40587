"""Virtual devices' disks, which last from run to run."""

import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from testrack.core.errors import InputError, ToolError


@contextmanager
def free_disk(home: Path, driver: str) -> Iterator[Path]:
    """Hold the lowest-numbered disk that no other device has."""
    for number in itertools.count(1):
        disk = home.absolute() / "virtual" / f"{driver}-{number}"
        try:
            disk.mkdir(parents=True, exist_ok=True)
            held = FileLock(f"{disk}.lock", thread_local=False).acquire(blocking=False)
        except Timeout:
            continue
        except OSError as error:
            raise ToolError(f"Cannot make a virtual device's disk ({error}); check TESTRACK_HOME.") from error
        with held:
            if os.statvfs(disk).f_flag & getattr(os, "ST_NOEXEC", 0):
                raise InputError(f"No test can start in {disk}, which is mounted noexec; set TESTRACK_HOME.")
            # The process ids in it are those of an earlier sandbox, and a sweep would kill the host's.
            shutil.rmtree(disk / "testrack/run", ignore_errors=True)
            yield disk
        return
