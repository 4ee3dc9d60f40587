"""A schedule's runs, and their results by test and GPU."""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import Select, exists, select

from testrack.core.devices import Gpu
from testrack.core.job_file.expectations import applicable
from testrack.core.outcomes import Outcome, Verdict
from testrack.server.store.bulk import results_of
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Group, Result, Run
from testrack.server.verdicts.judging import NOT_EXECUTED

NIGHTS_REMEMBERED = 14
_TESTS_AT_ONCE = 500


class NightState(IntEnum):
    """Of one test on one GPU in one night. Among like devices, the highest counts."""

    NOT_RUN = 0
    GONE = 1
    SKIPPED = 2
    PASSED = 3
    KNOWN_FLAKE = 4
    KNOWN = 5
    FLAKY = 6
    FAILED = 7

    @property
    def is_executed(self) -> bool:
        return self >= NightState.PASSED


class GpuPlatform(NamedTuple):
    """A GPU, with the platform of the build: a phone may run two."""

    platform: str
    gpu: Gpu


class NightResult(NamedTuple):
    """One result."""

    id: int
    night: Run
    target: GpuPlatform
    state: NightState
    device: str
    case_of: str | None
    signature: str | None


def earlier(run: Run) -> Select[Run]:
    """Newest first. A schedule starts its runs in the order of its commits."""
    query = select(Run).filter_by(schedule=run.schedule, parent_id=None)
    return query.where(Run.id < run.id).order_by(Run.id.desc())


def remembered(db: Transaction, run: Run) -> Sequence[Run]:
    """Newest first, without those in which no test was executed."""
    has_executed = exists().where(Result.run_id == Run.id, Result.outcome.not_in(NOT_EXECUTED))
    return db.scalars(earlier(run).where(has_executed).limit(NIGHTS_REMEMBERED)).all()


def by_suite(nights: Iterable[Run]) -> dict[str, list[Group]]:
    groups: dict[str, list[Group]] = {}
    for night in nights:
        for group in night.groups:
            groups.setdefault(group.suite, []).append(group)
    return groups


def target_of(db: Transaction, group: Group, kind_id: int) -> GpuPlatform:
    facts = db.facts(kind_id)
    return GpuPlatform(group.plan.fit.platform or facts.platform, Gpu.of(facts))


def in_chunks(db: Transaction, query: Select[Any]) -> Iterator[list[Any]]:
    found = iter(db.scalars(query.execution_options(yield_per=_TESTS_AT_ONCE)))
    while chunk := list(islice(found, _TESTS_AT_ONCE)):
        yield chunk


def entries(db: Transaction, groups: Iterable[Group], tests: Sequence[str]) -> dict[str, list[NightResult]]:
    """By test, in the order of the groups."""
    found: dict[str, list[NightResult]] = {test: [] for test in tests}
    columns = select(Result.id, Result.test, Result.kind_id, Result.outcome, Result.verdict).add_columns(
        Result.device, Result.case_of, Result.signature
    )
    for group in groups:
        targets: dict[int, GpuPlatform] = {}
        rows = db.connection().execute(columns.where(results_of(db, group.id, tests)))
        for result_id, test, kind_id, outcome, verdict, *rest in rows:
            if kind_id not in targets:
                targets[kind_id] = target_of(db, group, kind_id)
            state = _state(outcome, verdict)
            if state is NightState.KNOWN and _may_flake(db, group, test, kind_id):
                state = NightState.KNOWN_FLAKE
            found[test].append(NightResult(result_id, group.run, targets[kind_id], state, *rest))
    return found


def _state(outcome: Outcome, verdict: Verdict | None) -> NightState:
    if outcome is Outcome.NOT_RUN:
        return NightState.NOT_RUN
    if verdict is None:
        return NightState.PASSED if outcome is Outcome.PASSED else NightState.SKIPPED
    return {Verdict.NEW: NightState.FAILED, Verdict.FLAKY: NightState.FLAKY}.get(verdict, NightState.KNOWN)


def _may_flake(db: Transaction, group: Group, test: str, kind_id: int) -> bool:
    facts, known = db.facts(kind_id), group.run.submission.job.expectations
    covering = applicable(known, suite=group.suite, test=test, gpu=facts.gpu, driver=facts.driver)
    return any(entry.expect == "flaky" for entry in covering)
