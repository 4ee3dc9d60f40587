"""Each local command has a scope of its own in the shared record, held by a file lock."""

import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import delete, select, union

from testrack.messages.runs import Status
from testrack.server.runs.recording.closing import abort
from testrack.server.runs.recording.containment import contained
from testrack.server.store.database import FARM, Store
from testrack.server.store.failures import DatabaseError
from testrack.server.store.schema.runs import Run
from testrack.server.store.schema.work import Pulse, Worker

_ABANDONED = "the command that started the run ended before it"


@contextmanager
def scoped_store(home: Path) -> Iterator[Store]:
    scope = secrets.token_hex(8)
    with _lock(home, scope), closing(Store(home, scope=scope)) as store:
        clear_abandoned(store)
        try:
            yield store
        finally:
            with suppress(DatabaseError):  # The next command can do it.
                _clear(store, scope)


def clear_abandoned(store: Store) -> None:
    """Close what commands that were killed left open."""
    with store.read() as db:
        scopes = db.scalars(union(select(Pulse.scope), select(Run.scope).filter_by(finished_at=None))).all()
    for scope in set(scopes) - {FARM, store.scope}:
        with suppress(Timeout), _lock(store.home, scope).acquire(blocking=False):
            _clear(store, scope)


def _lock(home: Path, scope: str) -> FileLock:
    return FileLock(home / "scopes" / scope)


def _clear(store: Store, scope: str) -> None:
    with store.write() as db:
        for run_id in db.scalars(select(Run.id).filter_by(scope=scope, finished_at=None)).all():
            with contained(db, run_id):
                abort(db, db.get_one(Run, run_id), Status.CANCELLED, _ABANDONED)
        db.execute(delete(Pulse).filter_by(scope=scope))
        db.execute(delete(Worker).filter_by(scope=scope))
    Path(_lock(store.home, scope).lock_file).unlink(missing_ok=True)
