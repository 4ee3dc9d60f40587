"""Tests across runs. Child runs are left out: they test other commits than they seem to."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import selectinload

from jobs.devices import Facts
from jobs.outcomes import Verdict
from orchestrator.messages.results import Judgement
from orchestrator.store.database import Transaction
from orchestrator.store.schema.runs import Group, Result, Run

_MOST_SIGHTINGS = 5000
_RECENT_RUNS = 100


class Sighting(NamedTuple):
    """One result of a test."""

    id: int
    run_id: int
    at: float
    branch: str | None
    pr: int | None
    facts: Facts
    standing: str


class Flake(NamedTuple):
    suite: str
    test: str
    flaky: int
    total: int
    drivers: list[str]


class Slow(NamedTuple):
    suite: str
    test: str
    facts: Facts
    duration_s: float


def sightings(db: Transaction, suite: str, test: str, *, job: str = "", branch: str = "") -> list[Sighting]:
    """Newest first."""
    query = (
        select(Result.id, Result.run_id, Run.created_at, Run.branch, Run.pr)
        .add_columns(Result.kind_id, Result.verdict, Result.outcome)
        .join(Group, Group.id == Result.group_id)
        .join(Run, Run.id == Group.run_id)
        .where(Result.test == test, Group.suite == suite, Run.parent_id.is_(None))
        .filter_by(**{name: value for name, value in {"job": job, "branch": branch}.items() if value})
    )
    rows = db.connection().execute(query.order_by(Result.id.desc()).limit(_MOST_SIGHTINGS)).all()
    return [
        Sighting(result_id, run_id, at, branch, pr, db.facts(kind_id), verdict or outcome)
        for result_id, run_id, at, branch, pr, kind_id, verdict, outcome in rows
    ]


def judgements(db: Transaction, result_ids: Sequence[int]) -> dict[int, Judgement]:
    return dict(db.execute(select(Result.id, Result.judgement).where(Result.id.in_(result_ids))).all())


def recent_runs(db: Transaction, job: str) -> Sequence[Run]:
    """Newest first."""
    query = select(Run).filter_by(job=job, parent_id=None).options(selectinload(Run.groups))
    return db.scalars(query.order_by(Run.id.desc()).limit(_RECENT_RUNS)).all()


def last_full(runs: Sequence[Run]) -> Run:
    """A rerun of a few tests must not hide the run before it."""
    sizes = [sum(group.listed or 0 for group in run.groups if group.closed) for run in runs]
    return next(run for run, size in zip(runs, sizes, strict=True) if size * 2 >= max(sizes))


def flakiest(db: Transaction, runs: Sequence[Run], limit: int) -> list[Flake]:
    suites = {group.id: group.suite for run in runs for group in run.groups}
    query = select(Result.group_id, Result.test, Result.kind_id).where(
        Result.run_id.in_([run.id for run in runs]),
        Result.verdict.is_not(None),
        Result.verdict == Verdict.FLAKY,
    )
    times: Counter[tuple[str, str]] = Counter()
    kinds: dict[tuple[str, str], set[int]] = {}
    for group_id, test, kind_id in db.execute(query.order_by(Result.run_id.desc()).limit(_MOST_SIGHTINGS)):
        if group_id in suites:
            times[suites[group_id], test] += 1
            kinds.setdefault((suites[group_id], test), set()).add(kind_id)
    found = []
    for (suite, test), flaky in times.most_common(limit):
        of_suite = Result.group_id.in_([group for group, name in suites.items() if name == suite])
        total = db.scalars(select(func.count()).where(of_suite, Result.test == test)).one()
        drivers = sorted({db.facts(kind_id).driver for kind_id in kinds[suite, test]})
        found.append(Flake(suite, test, flaky, total, drivers))
    return found


def slowest(db: Transaction, run: Run, limit: int) -> list[Slow]:
    query = select(Result.group_id, Result.test, Result.kind_id, Result.duration_s).filter_by(run_id=run.id)
    rows = db.execute(query.order_by(Result.duration_s.desc()).limit(limit)).all()
    return [
        Slow(db.get_one(Group, group_id).suite, test, db.facts(kind_id), duration_s)
        for group_id, test, kind_id, duration_s in rows
    ]


def measured(db: Transaction, run: Run, limit: int) -> list[tuple[str, str]]:
    """Suites that declare metrics, and their tests."""
    groups = {group.id: group.suite for group in run.groups if group.spec.declared_metrics}
    rows = db.execute(select(Result.group_id, Result.test).where(Result.group_id.in_(groups)).limit(limit))
    return sorted({(groups[group_id], test) for group_id, test in rows})
