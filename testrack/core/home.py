"""Where state carries over from run to run."""

import errno
import hashlib
import os
from pathlib import Path

import platformdirs

from testrack.core.errors import InputError, TestrackError

OUTPUT_MARKER = ".testrack-output"
"""A folder that holds this file is Testrack's output, and never part of a source."""
_AWKWARD = frozenset(':,;"\\$#')


def no_room_in(folder: Path) -> str:
    return f"the disk that holds {folder} is full; make room on it, or move TESTRACK_HOME"


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def home() -> Path:
    named = os.environ.get("TESTRACK_HOME")
    folder = Path(named).expanduser().absolute() if named else platformdirs.user_data_path("testrack")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / OUTPUT_MARKER).touch()
    except OSError as error:
        if is_disk_full(error):
            raise TestrackError(no_room_in(folder)) from None
        raise InputError(f"cannot keep state in {folder}: {error.strerror}; set TESTRACK_HOME") from None
    return folder


def plainly_named(folder: Path) -> Path:
    """The home, or a stand-in if its path would break a PATH, a linker's option, or CMake or make."""
    real = folder.resolve()
    if _AWKWARD.isdisjoint(str(real)):
        return folder
    stand_in = (
        platformdirs.user_cache_path("testrack") / "homes" / hashlib.sha256(bytes(real)).hexdigest()[:16]
    )
    stand_in.mkdir(mode=0o700, parents=True, exist_ok=True)
    return stand_in
