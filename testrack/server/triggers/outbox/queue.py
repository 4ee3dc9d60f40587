"""Entries are added inside a transaction, and handled outside any, by one server at a time.

An entry is a kind and a subject. It is done at least once, so its handler must be safe to repeat.
"""

import logging
import time
from collections.abc import Callable

from sqlalchemy import delete, select

from testrack.core.errors import TestrackError
from testrack.server.store.database import Store, Transaction
from testrack.server.store.schema.farm import OutboxEntry
from testrack.server.store.schema.runs import Run

Handler = Callable[[str], None]

_CLAIM_S = 120
"""After this long, another server takes over."""
_LONGEST_PAUSE_S = 300
_MOST_FAILURES = 1000
"""About three days of them."""
_REMEMBERED_S = 30 * 86400

log = logging.getLogger(__name__)


class PostponedError(TestrackError):
    """The other side has said when to come back."""

    def __init__(self, message: str, until: float) -> None:
        super().__init__(message)
        self.until = until


def once(db: Transaction, kind: str, subject: object, *, after: Run | None = None) -> OutboxEntry:
    entry = db.scalar(select(OutboxEntry).filter_by(kind=kind, subject=str(subject)))
    if entry is None:
        after_id = after.id if after else None
        entry = OutboxEntry(kind=kind, subject=str(subject), after_id=after_id, wanted=1, due_at=db.now)
        db.add(entry)
    return entry


def again(db: Transaction, kind: str, subject: object) -> None:
    """Do it once more, even if it is being done now."""
    once(db, kind, subject).wanted += 1


def work_off(store: Store, kind: str, handler: Handler) -> None:
    """Attempt each entry of this kind that is due."""
    with store.read() as db:
        due = db.scalars(
            select(OutboxEntry.id)
            .outerjoin(Run)
            .where(
                OutboxEntry.kind == kind, OutboxEntry.done < OutboxEntry.wanted, OutboxEntry.due_at <= db.now
            )
            .where(OutboxEntry.after_id.is_(None) | Run.finished_at.is_not(None))
            .order_by(OutboxEntry.id)
        ).all()
    for entry_id in due:
        if claim := _claim(store, entry_id):
            _settle(store, claim, _attempt(claim, handler))


def _claim(store: Store, entry_id: int) -> OutboxEntry | None:
    with store.write() as db:
        entry = db.get(OutboxEntry, entry_id)
        if entry is None or entry.done == entry.wanted or entry.due_at > db.now:
            return None
        entry.due_at = db.now + _CLAIM_S
        return entry


def _attempt(claim: OutboxEntry, handler: Handler) -> float | None:
    """When to try again, if it failed."""
    try:
        handler(claim.subject)
    except Exception as error:
        is_a_bug = not isinstance(error, TestrackError)
        log.warning("%s %s failed: %s", claim.kind, claim.subject, error, exc_info=is_a_bug)
        until = error.until if isinstance(error, PostponedError) else 0
        pause_s = min(1 << claim.failures, _LONGEST_PAUSE_S)
        return max(until, time.time() + pause_s)
    return None


def _settle(store: Store, claim: OutboxEntry, retry_at: float | None) -> None:
    with store.write() as db:
        db.execute(
            delete(OutboxEntry).where(
                OutboxEntry.done == OutboxEntry.wanted, OutboxEntry.due_at < db.now - _REMEMBERED_S
            )
        )
        if (entry := db.get(OutboxEntry, claim.id)) is None:
            return
        if entry.due_at != claim.due_at:
            # Another server took over, and what it wrote may now lie under something older from here.
            entry.wanted += 1
        elif retry_at is None:
            entry.done, entry.failures, entry.due_at = claim.wanted, 0, db.now
        elif entry.failures < _MOST_FAILURES:
            entry.failures, entry.due_at = entry.failures + 1, retry_at
        else:
            log.error("%s %s was given up", entry.kind, entry.subject)
            entry.done, entry.failures = claim.wanted, 0
