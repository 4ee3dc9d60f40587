"""Why the record cannot be used, and what to do about it."""

import os
import sqlite3
from pathlib import Path

from sqlalchemy.exc import DataError, DBAPIError, OperationalError

from testrack.core.errors import InputError, TestrackError
from testrack.core.home import no_room_in

_LEAST_ROOM_BYTES = 128 << 10
_PAST_A_LIMIT = "54"
"""PostgreSQL's class of errors for a statement that is too large."""


class DatabaseError(TestrackError):
    """The record is down, locked, full or damaged. That is no run's fault, and asking again may work."""


class StoreFullError(DatabaseError):
    def __init__(self, home: Path) -> None:
        super().__init__(no_room_in(home))


def has_room(home: Path) -> bool:
    disk = os.statvfs(home)  # Some file systems give no sizes.
    free_blocks = disk.f_bavail if os.geteuid() else disk.f_bfree
    return not disk.f_blocks or free_blocks * disk.f_frsize >= _LEAST_ROOM_BYTES


def damaged(file: str | None, why: object) -> DatabaseError:
    return DatabaseError(
        f"the database {file} is damaged ({why}), and is left as it is; restore it from a backup, "
        "or start afresh by moving its whole folder aside or setting another TESTRACK_HOME"
    )


def of_sqlite(error: DBAPIError, file: str | None, home: Path) -> TestrackError | None:
    """None if the statement is at fault."""
    code = getattr(error.orig, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
    match code:
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
            return damaged(file, error.orig)
        case sqlite3.SQLITE_BUSY:
            return DatabaseError(
                f"another process keeps the database {file} locked; if it is a stopped Testrack, "
                "let it continue or end it"
            )
        case sqlite3.SQLITE_FULL:
            return StoreFullError(home)
        case sqlite3.SQLITE_IOERR | sqlite3.SQLITE_CANTOPEN if not has_room(home):
            return StoreFullError(home)
        case sqlite3.SQLITE_ERROR:
            return None
    return _of_any(error, file)


def of_postgresql(error: DBAPIError, address: str) -> TestrackError | None:
    """None if the statement is at fault."""
    state = getattr(error.orig, "sqlstate", None) or ""
    return None if state.startswith(_PAST_A_LIMIT) else _of_any(error, address)


def _of_any(error: DBAPIError, address: str | None) -> TestrackError | None:
    # PostgreSQL ends the session of a server that was paused in a transaction, and calls that internal.
    if isinstance(error, OperationalError) or error.connection_invalidated:
        return DatabaseError(f"the database at {address} failed: {error.orig}")
    if isinstance(error, DataError):
        return InputError(f"the database cannot hold this value: {error.orig}")
    return None
