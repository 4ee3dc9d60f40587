"""Reading results back."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Text, select, type_coerce

from testrack.core.outcomes import Outcome
from testrack.messages import results as messages
from testrack.server.store.bulk import results_of, rows_of
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Group, Result, Run

_UNSAFE_IN_A_FILE_NAME = re.compile(r"[^A-Za-z0-9_.=-]+")
_PAGE_SIZE = 2000
LONGEST_NAME = 600
"""In characters: PostgreSQL cannot index a much longer one."""


def page(
    db: Transaction, run: Run, *, failing: bool = False, after: int = 0, limit: int = _PAGE_SIZE
) -> messages.ResultPage:
    """In the order of their first attempts. `failing` leaves out passes and skips."""
    query = select(Result).where(Result.run_id == run.id, Result.id > after)
    if failing:
        query = query.where(Result.verdict.is_not(None))
    rows = db.scalars(query.order_by(Result.id).limit(limit + 1)).all()
    groups = {group.id: group for group in run.groups}
    return messages.ResultPage(
        results=tuple(describe(db, row, groups[row.group_id]) for row in rows[:limit]),
        next=rows[limit - 1].id if len(rows) > limit else None,
    )


def every(db: Transaction, run: Run, *, failing: bool = False) -> Iterator[messages.Result]:
    after: int | None = 0
    while after is not None:
        found = page(db, run, failing=failing, after=after)
        yield from found.results
        after = found.next


def with_gpu_work(db: Transaction, run: Run) -> Iterator[messages.Result]:
    did_work = type_coerce(Result.judgement, Text).contains('"seen":"work"')
    groups = {group.id: group for group in run.groups}
    query = select(Result).filter_by(run_id=run.id).where(did_work).order_by(Result.id)
    for row in db.scalars(query).all():
        yield describe(db, row, groups[row.group_id])


def describe(db: Transaction, row: Result, group: Group) -> messages.Result:
    facts = db.facts(row.kind_id)
    stem = f"logs/{group.suite}/{_UNSAFE_IN_A_FILE_NAME.sub('_', row.test)[:150]}-{row.id}"
    attempts = tuple(
        attempt.model_copy(update={"log": f"{stem}.{number}.log"})
        for number, attempt in enumerate(row.judgement.attempts, 1)
    )
    judged: dict[str, Any] = vars(row.judgement) | {"attempts": attempts}
    return messages.Result(
        **judged,
        id=row.id,
        suite=group.suite,
        group=group.name,
        test=row.test,
        case_of=row.case_of,
        device=row.device,
        platform=facts.platform,
        gpu=facts.gpu,
        driver=facts.driver,
        driver_version=facts.driver_version,
        os_build=facts.os_build,
        binary_sha256=next(
            (each.binary_sha256 for each in attempts if each.program), group.plan.binary_sha256
        ),
    )


def storable(name: str) -> str:
    """The name of a test's row. A hash keeps names apart that had to be cut."""
    if len(name) <= LONGEST_NAME and "\0" not in name:
        return name
    return f"{name[:LONGEST_NAME].replace(chr(0), '')}~{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def rows_by_test(db: Transaction, group: Group, tests: list[str]) -> dict[str, Result]:
    """The rows that a group has for these storable names."""
    return {row.test: row for row in rows_of(db, group.id, tests)}


def durations(db: Transaction, group: Group, tests: Sequence[str]) -> dict[str, float]:
    """How long the tests took lately, on like devices if they have run there."""
    latest = db.scalars(
        select(Group.id)
        .join(Run)
        .where(Run.job == group.run.job, Group.suite == group.suite, Group.closed)
        .where(Run.parent_id.is_(None))
        # A rerun of a few tests must not hide the last full run.
        .where(Group.listed * 2 >= (group.listed or 0))
        .order_by((Group.kind_id == group.kind_id).desc(), Group.id.desc())
        .limit(2)
    ).all()
    known: dict[str, float] = {}
    for group_id in reversed(latest):
        ran = select(Result.test, Result.duration_s).where(results_of(db, group_id, tests))
        known.update(db.execute(ran.where(Result.outcome != Outcome.NOT_RUN)).all())
    return known
