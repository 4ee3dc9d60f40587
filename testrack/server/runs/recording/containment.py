"""A run that trips the server is ended, so that it does not stop the others."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import delete, select, update

from testrack.core.errors import TestrackError
from testrack.messages.runs import Blame, BuildState, Problem, Status
from testrack.server.runs.recording import closing
from testrack.server.store.database import Transaction
from testrack.server.store.failures import DatabaseError
from testrack.server.store.schema.runs import AT_ONCE, Build, Run
from testrack.server.store.schema.work import Lease, Queue

log = logging.getLogger(__name__)


@contextmanager
def contained(db: Transaction, run_id: int) -> Iterator[None]:
    """If the block fails, what it did is undone, and the run ends."""
    try:
        with db.savepoint():
            yield
    except DatabaseError:
        raise
    except Exception as error:
        give_up(db, run_id, error)


def give_up(db: Transaction, run_id: int, error: Exception) -> None:
    is_bug = not isinstance(error, TestrackError | OSError)
    cause = str(error) if isinstance(error, TestrackError) else f"{type(error).__name__}: {error}"
    log.error("run %d cannot go on: %s", run_id, cause, exc_info=error if is_bug else None)
    reason = f"the server could not go on with this run: {cause}"
    try:
        with db.savepoint():
            closing.abort(db, db.get_one(Run, run_id), Status.ERROR, reason)
    except DatabaseError:
        raise
    except Exception:
        _end_unread(db, run_id, reason)
    # Ending its leases in the usual way may be what trips. Their holders are told to stop all the same.
    db.execute(delete(Lease).filter_by(run_id=run_id))


def _end_unread(db: Transaction, run_id: int, reason: str) -> None:
    """Reads none of the run's stored records, so the tests that did not run get no result."""
    for child in db.scalars(select(Run.id).filter_by(parent_id=run_id, finished_at=None)).all():
        _end_unread(db, child, reason)
    db.execute(delete(Queue).filter_by(run_id=run_id))
    unfinished = (Build.run_id == run_id) & Build.state.in_([s for s in BuildState if not s.is_final])
    db.execute(update(Build).where(unfinished).values(state=BuildState.SKIPPED, message=reason))
    parent_id, earlier = db.execute(select(Run.parent_id, Run.problems).filter_by(id=run_id)).one()
    problems = (*(earlier if isinstance(earlier, tuple) else ()), Problem(blame=Blame.FARM, message=reason))
    ended = {"status": Status.ERROR, "finished_at": db.now, "waiting": None, "unplanned": ()}
    db.execute(update(Run).filter_by(id=run_id).values(**ended, problems=problems))
    db.execute(update(Run).filter_by(id=parent_id).values(due_at=AT_ONCE))
