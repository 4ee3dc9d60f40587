"""What a schedule's earlier runs say of a run's tests and devices. The database does the comparing."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.orm import aliased

from jobs.outcomes import Outcome, Verdict
from orchestrator.store.database import Transaction
from orchestrator.store.schema.runs import Group, Result, Run
from orchestrator.verdicts.judging import NOT_EXECUTED

_RUNS_REMEMBERED = 14
_ROWS_AT_ONCE = 1000


class Turn(NamedTuple):
    """A test that fails and did not before, or the other way round."""

    result_id: int
    test: str
    device: str
    signature: str | None
    before: Run | None
    """The last run in which it clearly passed or failed."""


def earlier_runs(db: Transaction, run: Run) -> Sequence[Run]:
    """Newest first, without those in which no test was executed."""
    return db.scalars(
        select(Run)
        .where(Run.schedule == run.schedule, Run.id < run.id, Run.finished_at.is_not(None))
        .where(exists().where(Result.run_id == Run.id, _executed(Result)))
        .order_by(Run.id.desc())
        .limit(_RUNS_REMEMBERED)
    ).all()


def namesake(group: Group, run: Run) -> Group | None:
    return next((each for each in run.groups if (each.suite, each.name) == (group.suite, group.name)), None)


def turns(db: Transaction, group: Group, earlier: Sequence[Run], *, to_failing: bool) -> Iterator[Turn]:
    """A night on which a test flaked or was not executed says nothing, so the one before it counts."""
    runs = {old.id: run for run in earlier if (old := namesake(group, run))}
    past, before = aliased(Result), aliased(Result)
    is_clear = _executed(past) & past.verdict.is_distinct_from(Verdict.FLAKY)
    last_clear = (
        select(past.group_id)
        .where(past.group_id.in_(runs), past.test == Result.test, is_clear)
        .order_by(past.group_id.desc())
        .limit(1)
        .correlate(Result)
        .scalar_subquery()
    )
    if to_failing:
        turned = (Result.verdict == Verdict.NEW) & before.verdict.is_(None)
    else:
        turned = (Result.outcome == Outcome.PASSED) & before.verdict.is_not(None)
    named_by_cases = _with_failed_cases(db, [group.id] if to_failing else list(runs))
    rows = db.execute(
        select(Result.id, Result.test, Result.device, Result.signature, before.group_id)
        .outerjoin(before, (before.group_id == last_clear) & (before.test == Result.test))
        .where(Result.group_id == group.id, turned)
        .order_by(Result.test)
        .execution_options(yield_per=_ROWS_AT_ONCE)
    )
    for result_id, test, device, signature, group_id in rows:
        if (group.id if to_failing else group_id, test) not in named_by_cases:
            yield Turn(result_id, test, device, signature, runs.get(group_id))


def _with_failed_cases(db: Transaction, group_ids: list[int]) -> set[tuple[int, str | None]]:
    """Commands, each with its group."""
    failed = select(Result.group_id, Result.case_of).where(
        Result.group_id.in_(group_ids), Result.verdict.is_not(None), Result.case_of.is_not(None)
    )
    return {(group_id, command) for group_id, command in db.execute(failed.distinct())}


def lost(db: Transaction, old: Group, run: Run, limit: int) -> tuple[int, list[tuple[str, Outcome | None]]]:
    """How many tests that `old` executed `run` did not, and the first few, each with what became of it."""
    new, now, case = namesake(old, run), aliased(Result), aliased(Result)
    with_cases = select(case.case_of).where(case.group_id == old.id, case.case_of.is_not(None))
    rows = db.execute(
        select(func.count().over(), Result.test, now.outcome)
        .select_from(Result)
        .outerjoin(now, (now.group_id == (new.id if new else 0)) & (now.test == Result.test))
        .where(Result.group_id == old.id, _executed(Result), now.id.is_(None) | ~_executed(now))
        .where(Result.test.not_in(with_cases))
        .order_by(Result.test)
        .limit(limit)
    ).all()
    return rows[0][0] if rows else 0, [(test, outcome) for _, test, outcome in rows]


def devices_at_work(db: Transaction, run: Run) -> dict[str, int]:
    """The kind of each device that executed a test."""
    worked = select(Result.device, func.max(Result.kind_id)).where(Result.run_id == run.id, _executed(Result))
    return dict(db.execute(worked.group_by(Result.device)).all())


def _executed(result: Any) -> ColumnElement[bool]:
    executed: ColumnElement[bool] = result.outcome.not_in(NOT_EXECUTED)
    return executed
