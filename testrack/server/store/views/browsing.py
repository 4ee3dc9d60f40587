"""Bounded views of one run, however many results it has."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Select, Text, func, select, type_coerce

from testrack.core.devices import Facts
from testrack.core.outcomes import Outcome, Verdict
from testrack.messages import results as messages
from testrack.server.store import spans
from testrack.server.store.database import Transaction
from testrack.server.store.results import describe
from testrack.server.store.schema.runs import Group, Result, Run, Span

Show = Literal["failing", "skipped", "all"]
_CATEGORIES: dict[Show, set[str]] = {
    "failing": {*Verdict},
    "skipped": {Outcome.SKIPPED},
    "all": {*Verdict, *Outcome},
}


@dataclass(frozen=True)
class ResultFilter:
    """Which tests to show."""

    show: Show = "all"
    text: str = ""
    signature: str = ""
    suite: str = ""
    device: str = ""


class ListedResult(NamedTuple):
    id: int
    suite: str
    test: str
    facts: Facts
    category: str


class LaneSpan(NamedTuple):
    lane: str
    activity: str
    label: str
    started: float
    ended: float
    run_id: int


def by_cause(
    db: Transaction, run: Run, verdict: Verdict, *, causes: int, examples: int
) -> list[tuple[int, list[messages.Result]]]:
    """The commonest signatures, each with its count and its first results."""
    # `is_not(None)` lets the database use its partial index of failures.
    of_verdict = (Result.run_id == run.id, Result.verdict.is_not(None), Result.verdict == verdict)
    counted = select(Result.signature, func.count()).where(*of_verdict).group_by(Result.signature)
    groups = {group.id: group for group in run.groups}
    found = []
    for signature, count in db.execute(counted.order_by(func.count().desc()).limit(causes)).all():
        rows = select(Result).where(*of_verdict, Result.signature == signature).order_by(Result.id)
        first = db.scalars(rows.limit(examples))
        # An open run may have gained a group, or judged a result anew, since it was read.
        if known := [describe(db, row, groups[row.group_id]) for row in first if row.group_id in groups]:
            found.append((count, known))
    return found


def measured(
    db: Transaction, run: Run, suites: Container[str], *, limit: int
) -> tuple[list[messages.Result], int]:
    """The first results of these suites that have metrics, and how many more have."""
    groups = {group.id: group for group in run.groups if group.suite in suites}
    wanted = (Result.group_id.in_(groups), type_coerce(Result.judgement, Text).contains('"metrics":{"'))
    rows = db.scalars(select(Result).where(*wanted).order_by(Result.test).limit(limit)).all()
    total = db.scalar(select(func.count()).where(*wanted)) if len(rows) == limit else len(rows)
    return [describe(db, row, groups[row.group_id]) for row in rows], (total or 0) - len(rows)


def one_result(db: Transaction, run: Run, result_id: int) -> messages.Result | None:
    row = db.scalar(select(Result).filter_by(id=result_id, run_id=run.id))
    return describe(db, row, db.get_one(Group, row.group_id)) if row else None


def names(
    db: Transaction, run: Run, wanted: ResultFilter, *, after: tuple[str, str] = ("", ""), limit: int
) -> list[tuple[str, str]]:
    """Suites and tests, in the order of their names."""
    found: list[tuple[str, str]] = []
    for suite in sorted({group.suite for group in run.groups if group.suite >= after[0]}):
        groups = [group.id for group in run.groups if group.suite == suite and _may_hold(group, wanted)]
        if not groups or len(found) >= limit:
            continue
        query = select(Result.test).where(Result.group_id.in_(groups), *_conditions(wanted))
        if suite == after[0]:
            query = query.where(Result.test > after[1])
        # DISTINCT would read the whole suite before it gave the first name.
        tests = db.scalars(query.order_by(Result.test).limit(limit * len(groups)))
        found += [(suite, test) for test in dict.fromkeys(tests)]
    return found[:limit]


def entries(db: Transaction, run: Run, tests: Sequence[tuple[str, str]]) -> list[ListedResult]:
    """Every result of these tests, in their order."""
    places = {name: place for place, name in enumerate(tests)}
    suites = {group.id: group.suite for group in run.groups}
    found = []
    for suite in {suite for suite, _ in tests}:
        rows = db.execute(
            select(Result.id, Result.test, Result.kind_id, Result.verdict, Result.outcome).where(
                Result.group_id.in_([group for group, name in suites.items() if name == suite]),
                Result.test.in_([test for name, test in tests if name == suite]),
            )
        )
        found += [
            ListedResult(result_id, suite, test, db.facts(kind_id), verdict or outcome)
            for result_id, test, kind_id, verdict, outcome in rows.all()
        ]
    return sorted(found, key=lambda entry: places[entry.suite, entry.test])


def lanes(db: Transaction, run: Run) -> list[str]:
    """Builders and devices, in the order in which they began."""
    query = select(Span.lane).where(Span.run_id.in_(family(run))).group_by(Span.lane)
    stored = db.scalars(query.order_by(func.min(Span.started), Span.lane))
    return list(dict.fromkeys([*stored, *(span.lane for span in spans.under_way(db, family(run)))]))


def stretches(db: Transaction, run: Run, of_lanes: Sequence[str]) -> list[LaneSpan]:
    """Whatever a child run did has the activity `children`, and that run's purpose as its label."""
    purposes = dict(db.execute(select(Run.id, Run.purpose).where(Run.id.in_(family(run)))).all())
    query = select(Span.lane, Span.activity, Span.label, Span.started, Span.ended, Span.run_id)
    stored = db.execute(query.where(Span.run_id.in_(family(run)), Span.lane.in_(of_lanes)))
    found = [LaneSpan(*row) for row in stored] + [
        LaneSpan(span.lane, span.activity, span.label, span.started, span.ended, span.run_id)
        for span in spans.under_way(db, family(run))
        if span.lane in of_lanes
    ]
    return [
        each
        if each.run_id == run.id
        else each._replace(activity="children", label=purposes.get(each.run_id) or "")
        for each in sorted(found, key=lambda each: each.started)
    ]


def family(run: Run) -> Select[int]:
    """The ids of the run, and of the child runs that it waited for."""
    ids = select(Run.id).filter_by(id=run.id).cte(recursive=True)
    children = select(Run.id).where(Run.parent_id == ids.c.id)
    if run.finished_at:
        children = children.where(Run.created_at <= run.finished_at)
    return select(ids.union_all(children))


def _may_hold(group: Group, wanted: ResultFilter) -> bool:
    if wanted.suite not in ("", group.suite):
        return False
    return any(
        category in _CATEGORIES[wanted.show] for counts in group.counts.values() for category in counts
    )


def _conditions(wanted: ResultFilter) -> list[ColumnElement[bool]]:
    conditions = []
    if wanted.text:
        conditions.append(Result.test.icontains(wanted.text, autoescape=True))
    if wanted.signature:
        conditions.append(Result.signature == wanted.signature)
    if wanted.device:
        conditions.append(Result.device == wanted.device)
    if wanted.show == "failing":
        conditions.append(Result.verdict.is_not(None))
    elif wanted.show == "skipped":
        conditions.append(Result.outcome == Outcome.SKIPPED)
    return conditions
