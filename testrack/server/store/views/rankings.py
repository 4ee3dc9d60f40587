"""A job's tests: found by name, and ranked by flakes and by time."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Text, func, select, type_coerce

from testrack.core.devices import Facts, Gpu
from testrack.core.job_file.expectations import applicable
from testrack.core.outcomes import Outcome, Verdict
from testrack.server.store.database import Transaction
from testrack.server.store.results import LONGEST_NAME
from testrack.server.store.schema.runs import Group, Result
from testrack.server.store.views.present import Present

_Key = tuple[str, str, Gpu]
_MOST_CANDIDATES = 1000
_OF_GROUP = Group.id == Result.group_id
_WAS_EXECUTED = Result.outcome.not_in([Outcome.SKIPPED, Outcome.NOT_RUN])


class Flake(NamedTuple):
    suite: str
    test: str
    gpu: Gpu
    flaky: int
    total: int
    """How often it ran there."""
    is_known: bool


class Slow(NamedTuple):
    suite: str
    test: str
    gpu: Gpu
    duration_s: float


def named(text: str) -> ColumnElement[bool]:
    return Result.test.icontains(text[:LONGEST_NAME], autoescape=True)


def search(db: Transaction, present: Present, text: str, limit: int) -> Sequence[tuple[str, str]]:
    """Suites and tests."""
    query = select(Group.suite, Result.test).join(Group, _OF_GROUP).where(present.has_test(), named(text))
    return db.execute(query.distinct().order_by(Group.suite, Result.test).limit(limit)).all()


def slowest(db: Transaction, present: Present, limit: int) -> list[Slow]:
    """A command's cases may have no time of their own."""
    query = (
        select(Group.suite, Result.test, Result.kind_id, Result.duration_s)
        .join(Group, _OF_GROUP)
        .where(present.is_last_result(), _WAS_EXECUTED, Result.case_of.is_(None) | (Result.duration_s > 0))
    )
    rows = db.execute(query.order_by(Result.duration_s.desc(), Result.id).limit(limit))
    return [Slow(suite, test, Gpu.of(db.facts(kind_id)), took) for suite, test, kind_id, took in rows.all()]


def flakiest(db: Transaction, present: Present, run_ids: Sequence[int], limit: int) -> list[Flake]:
    times, known = _flakes(db, present, run_ids)
    ranked = sorted(times, key=lambda key: (-times[key], key))[:_MOST_CANDIDATES]
    names = select(Group.suite, Result.test).join(Group, _OF_GROUP).where(present.has_test())
    still_there = set(db.execute(names.where(Result.test.in_({test for _, test, _ in ranked}))).all())
    return [
        Flake(*key, times[key], _executions(db, run_ids, *key), key in known)
        for key in [key for key in ranked if key[:2] in still_there][:limit]
    ]


def _flakes(db: Transaction, present: Present, run_ids: Sequence[int]) -> tuple[Counter[_Key], set[_Key]]:
    """An expectation makes a flake `known`, as it does a test that always fails."""
    expected = [entry for entry in present.expectations if entry.expect == "flaky"]
    judgement = type_coerce(Result.judgement, Text)
    has_passed = judgement.contains('"outcome":"passed"') & ~judgement.contains('"spoiler')
    suspects = (
        select(Group.suite, Result.test, Result.kind_id, Result.verdict, has_passed.label("has_passed"))
        .join(Group, _OF_GROUP)
        # `is_not(None)` lets the database use its partial index of failures.
        .where(Result.run_id.in_(run_ids), Result.verdict.is_not(None))
        .where(Result.verdict.in_([Verdict.FLAKY, Verdict.KNOWN]))
        .subquery()
    )

    def is_expected(suite: str, test: str, facts: Facts) -> bool:
        return bool(applicable(expected, suite=suite, test=test, gpu=facts.gpu, driver=facts.driver))

    times: Counter[_Key] = Counter()
    known = set()
    counted = db.execute(select(suspects, func.count()).group_by(*suspects.c)).all()
    for suite, test, kind_id, verdict, passed, count in counted:
        facts = db.facts(kind_id)
        if verdict is Verdict.FLAKY or passed or is_expected(suite, test, facts):
            times[key := (suite, test, Gpu.of(facts))] += count
            if verdict is Verdict.KNOWN:
                known.add(key)
    return times, known


def _executions(db: Transaction, run_ids: Sequence[int], suite: str, test: str, gpu: Gpu) -> int:
    groups = select(Group.id).where(Group.run_id.in_(run_ids), Group.suite == suite)
    query = select(Result.kind_id, func.count()).where(Result.group_id.in_(groups), Result.test == test)
    counted = db.execute(query.where(_WAS_EXECUTED).group_by(Result.kind_id)).all()
    return sum(count for kind_id, count in counted if Gpu.of(db.facts(kind_id)) == gpu)
