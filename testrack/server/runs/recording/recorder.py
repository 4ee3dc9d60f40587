"""Turning attempts into results, many at a time. A test has one row in its group, however often it runs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import Any

from testrack.core.job_file.expectations import applicable
from testrack.core.job_file.job import Expectation
from testrack.core.outcomes import AttemptRole
from testrack.core.wire.events import Attempt
from testrack.messages.results import Judgement, LogRange, RecordedAttempt
from testrack.messages.runs import Blame, Counts
from testrack.server.runs.problems import note_on
from testrack.server.store.bulk import insert_all
from testrack.server.store.database import Transaction
from testrack.server.store.results import rows_by_test, storable
from testrack.server.store.schema.runs import Group, Result
from testrack.server.verdicts.gpu_use import seen_in
from testrack.server.verdicts.judging import judge


@dataclass(frozen=True, slots=True)
class Arrival:
    attempt: Attempt
    device: str
    kind_id: int


def record(db: Transaction, group: Group, arrivals: Sequence[Arrival]) -> None:
    ranges = db.store.logs.append(group.run_id, [arrival.attempt.log for arrival in arrivals])
    by_test: dict[str, list[tuple[Arrival, LogRange]]] = {}
    for arrival, log_range in zip(arrivals, ranges, strict=True):
        by_test.setdefault(storable(arrival.attempt.test), []).append((arrival, log_range))
    judging = _Judging(db, group, {arrival.kind_id for arrival in arrivals})
    for test, row in rows_by_test(db, group, list(by_test)).items():
        _update(row, judging.add(test, by_test.pop(test), row))
    keys = _keys(group)
    insert_all(db, Result, (keys | judging.add(test, news, None) for test, news in by_test.items()))
    _count(group, judging.changes)
    _total_gpu_use(db, group, arrivals, judging.seen)
    for device in {arrival.device for arrival in arrivals if arrival.attempt.hot}:
        note_on(db, group, Blame.NOTICE, f"{device} was hot, so the timings of some tests were dropped")


class _Judging:
    """Judges a group's tests by their new attempts, without a query, and notes how its counts change."""

    def __init__(self, db: Transaction, group: Group, kind_ids: set[int]) -> None:
        self.changes: Counter[tuple[int, str]] = Counter()
        self.seen: Counter[tuple[int, str]] = Counter()
        self._db, self._group = db, group
        self._expectations = group.run.submission.job.expectations
        for kind_id in kind_ids:
            db.facts(kind_id)  # Cached now: `add` runs inside `insert_all`, where it must not query.

    def add(self, test: str, news: list[tuple[Arrival, LogRange]], row: Result | None) -> dict[str, Any]:
        """The columns of the test's result, which until now was `row`."""
        earlier = row.judgement.attempts if row else ()
        attempts = (*earlier, *starmap(_recorded, news))
        # A result names the device of its first failure, or else of its last attempt.
        telling = next((arrival for arrival, _ in news if arrival.attempt.outcome.is_failure), news[-1][0])
        where = row if row and row.outcome.is_failure else telling
        judgement = judge(test, attempts, self._expected(test, where.kind_id), self._db.today)
        case_of = telling.attempt.case_of
        if judgement.verdict and not case_of and _was_rerun(attempts) and not _was_rerun(earlier):
            self._group.reruns_left -= 1
        self.changes[where.kind_id, judgement.category] += judgement.is_counted
        if seen := seen_in(judgement):
            self.seen[where.kind_id, seen] += 1
        if row and (seen := seen_in(row.judgement)):
            self.seen[row.kind_id, seen] -= 1
        if row:
            self.changes[row.kind_id, row.judgement.category] -= row.judgement.is_counted
        case_of = row.case_of if row else case_of and storable(case_of)
        return _row(test, case_of, where.device, where.kind_id, judgement)

    def _expected(self, test: str, kind_id: int) -> Sequence[Expectation]:
        if not self._expectations:
            return ()
        facts, suite = self._db.facts(kind_id), self._group.suite
        return applicable(self._expectations, suite=suite, test=test, gpu=facts.gpu, driver=facts.driver)


def _recorded(arrival: Arrival, log_range: LogRange) -> RecordedAttempt:
    where = {"log": None, "device": arrival.device, "log_range": log_range if log_range.size else None}
    return RecordedAttempt.model_validate(vars(arrival.attempt) | where)


def record_unattempted(db: Transaction, group: Group, tests: Sequence[str], judgement: Judgement) -> None:
    db.flush()  # A new group has no id yet.
    keys = _keys(group)
    rows = [keys | _row(storable(test), None, group.device, group.kind_id, judgement) for test in tests]
    insert_all(db, Result, rows)
    _count(group, Counter({(group.kind_id, judgement.category): len(tests)}))


def revise(group: Group, row: Result, judgement: Judgement) -> None:
    """Replace a judgement, on evidence from outside the test's own attempts."""
    changes = Counter({(row.kind_id, judgement.category): int(judgement.is_counted)})
    changes[row.kind_id, row.judgement.category] -= row.judgement.is_counted
    _update(row, _columns(judgement))
    _count(group, changes)


def _was_rerun(attempts: Iterable[RecordedAttempt]) -> bool:
    return any(attempt.role is AttemptRole.ALONE for attempt in attempts)


def _columns(judgement: Judgement) -> dict[str, Any]:
    return {
        "outcome": judgement.outcome,
        "verdict": judgement.verdict,
        "signature": judgement.signature,
        "duration_s": judgement.duration_s,
        "judgement": judgement,
    }


def _keys(group: Group) -> dict[str, Any]:
    return {"run_id": group.run_id, "group_id": group.id}


def _row(test: str, case_of: str | None, device: str, kind_id: int, judgement: Judgement) -> dict[str, Any]:
    return {"test": test, "case_of": case_of, "device": device, "kind_id": kind_id} | _columns(judgement)


def _update(row: Result, columns: dict[str, Any]) -> None:
    for column, value in columns.items():
        setattr(row, column, value)


def _count(group: Group, changes: Counter[tuple[int, str]]) -> None:
    group.counts = _changed(group.counts, changes)


def _total_gpu_use(
    db: Transaction, group: Group, arrivals: Sequence[Arrival], seen: Counter[tuple[int, str]]
) -> None:
    uses = [
        (each.attempt.test, each.attempt.outcome, db.facts(each.kind_id).gpu, use)
        for each in arrivals
        if (use := each.attempt.gpu_use)
    ]
    if uses:
        totals = group.gpu_totals.with_uses(uses)
        group.gpu_totals = totals.model_copy(update={"seen": _changed(totals.seen, seen)})


def _changed(by_kind: dict[int, Counts], changes: Counter[tuple[int, str]]) -> dict[int, Counts]:
    counts = {kind_id: Counter(of_kind) for kind_id, of_kind in by_kind.items()}
    for (kind_id, heading), change in changes.items():
        counts.setdefault(kind_id, Counter())[heading] += change
    # Unary plus drops the headings that have fallen to zero.
    return {kind_id: dict(+of_kind) for kind_id, of_kind in counts.items() if +of_kind}
