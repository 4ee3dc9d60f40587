"""Tests that a batch did not get to: how often they are still to run, and giving them up."""

from collections.abc import Sequence

from sqlalchemy import func, select

from testrack.core.outcomes import Cause, Outcome
from testrack.core.wire.events import Attempt
from testrack.server.runs.recording.recorder import Arrival, record
from testrack.server.store.database import Transaction
from testrack.server.store.results import rows_by_test, storable
from testrack.server.store.schema.runs import Group, Span
from testrack.server.verdicts.judging import executions_owed


def owed(db: Transaction, group: Group, tests: Sequence[str]) -> dict[str, int]:
    """The tests that have yet to be executed, and how many more times."""
    repeat = group.spec.repeat
    existing = rows_by_test(db, group, [storable(test) for test in tests])
    rows = {test: existing.get(storable(test)) for test in tests}
    faults = db.scalar(select(func.count(Span.id)).filter_by(run_id=group.run_id, activity="fault")) or 0
    times = {
        test: executions_owed(row.judgement.attempts, repeat, faults) if row else repeat
        for test, row in rows.items()
    }
    return {test: count for test, count in times.items() if count}


def write_off(db: Transaction, group: Group, tests: Sequence[str] | None, reason: str) -> None:
    """The farm will not run these tests, or even list them. Nothing is held against them."""
    attempts = [
        Attempt(test=test, outcome=Outcome.NOT_RUN, cause=Cause.FARM, message=reason)
        for test in owed(db, group, tests or ())
    ]
    record(db, group, [Arrival(attempt, group.device, group.kind_id) for attempt in attempts])
