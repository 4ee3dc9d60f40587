"""The record's time is the wall clock's, and yet no wait is cut short or drawn out when that jumps.

Writers leave a pulse. One that finds the last pulse long ago, or in the future, knows that the farm stood
still or that the clock stepped, and moves the start of every wait by as much before it decides anything.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import ColumnElement, Connection, insert, select, text, update
from sqlalchemy.orm import InstrumentedAttribute

from testrack.server.store.schema.farm import OutboxEntry
from testrack.server.store.schema.runs import AT_ONCE, Build, Run, Span
from testrack.server.store.schema.work import Lease, Pulse, Queue, Worker

_PULSE_S = 0.5
_LONGEST_GAP_S = 3
"""The reconciler writes twice a second."""
_LAST_PULSE = text("SELECT NULL, (SELECT at FROM pulses WHERE scope = :scope)")
_LAST_PULSE_AND_TIME = text(_LAST_PULSE.text.replace("NULL", "date_part('epoch', clock_timestamp())"))


class Timekeeper:
    def __init__(self, scope: str) -> None:
        self._scope = scope
        self._ahead_s = 0.0
        """Of this host's clock. Servers that share a PostgreSQL all go by its clock."""
        self._origin: float | None = None
        """The record's time less the monotonic clock's, which changes only with a step."""

    def now(self) -> float:
        return time.time() + self._ahead_s

    @contextmanager
    def keeping(self, db: Connection) -> Iterator[float]:
        """Give the time of a transaction that holds the writers' lock, and commits in the block."""
        query = _LAST_PULSE if db.engine.name == "sqlite" else _LAST_PULSE_AND_TIME
        now, last = db.execute(query, {"scope": self._scope}).one()
        self._ahead_s = now - time.time() if now else 0
        now = now or time.time()
        origin = now - time.monotonic()
        if last is None:
            db.execute(insert(Pulse).values(scope=self._scope, at=now))
        elif not 0 <= (gap_s := now - last) < _PULSE_S:
            if not 0 <= gap_s < _LONGEST_GAP_S:
                # A process that has just started can tell only a step back from a standstill.
                step_s = 0 if self._origin is None else origin - self._origin
                _bridge(db, self._scope, gap_s - _PULSE_S, min(step_s, gap_s))
            db.execute(update(Pulse).filter_by(scope=self._scope).values(at=now))
        yield now
        self._origin = origin


def _bridge(db: Connection, scope: str, gap_s: float, step_s: float) -> None:
    """`step_s` is the part of the gap that never passed."""

    def move(by_s: float, where: ColumnElement[bool], *columns: InstrumentedAttribute[Any]) -> None:
        db.execute(update(columns[0].class_).where(where).values({each: each + by_s for each in columns}))

    is_open = (Run.scope == scope) & Run.finished_at.is_(None)
    runs, workers = select(Run.id).where(is_open), select(Worker.id).filter_by(scope=scope)
    move(gap_s, Worker.scope == scope, Worker.seen_at)
    move(gap_s, Lease.worker_id.in_(workers), Lease.seen_at, Lease.published_at)
    move(gap_s, Queue.run_id.in_(runs), Queue.starved_at)
    move(gap_s, Build.run_id.in_(runs), Build.queued_at)
    move(gap_s, is_open, Run.served_at, Run.starved_at, Run.unclaimed_at)
    db.execute(update(Run).where(is_open).values(due_at=AT_ONCE))
    if abs(step_s) >= _PULSE_S:
        move(step_s, is_open, Run.created_at, Run.started_at)
        move(step_s, Span.run_id.in_(runs), Span.started, Span.ended)
        move(step_s, Lease.run_id.in_(runs), Lease.since)
    if step_s <= -_PULSE_S:
        move(step_s, OutboxEntry.due_at > 0, OutboxEntry.due_at)
