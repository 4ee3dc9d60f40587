"""Tonight's numbers that stand out from their own recent nights on the same GPU."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from sqlalchemy import Text, select, type_coerce

from testrack.core.outcomes import Outcome
from testrack.messages.nights import Suspect
from testrack.messages.results import Judgement
from testrack.server.questions import speed
from testrack.server.questions.nightly import nights, series
from testrack.server.questions.nightly.nights import GpuPlatform
from testrack.server.store.bulk import results_of
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Group, Result, Run

_LEAST_DURATION_STEP_S = 0.05
"""Starting a process varies by nearly as much."""

_Series = tuple[str, GpuPlatform, str]
"""A test, its GPU, and the name of a number."""
_Found = tuple[series.Suspicion, Suspect]


def suspects(db: Transaction, run: Run, past: Sequence[Run]) -> tuple[Suspect, ...]:
    """The likeliest first. Metrics are ranked apart, or the noise of many durations would hide them."""
    metrics: list[_Found] = []
    others: list[_Found] = []
    before = nights.by_suite(past)
    for group in run.groups if run.submission.job.speed.pairs != 0 else ():
        judgement = type_coerce(Result.judgement, Text)
        has_numbers = judgement.contains('"metrics":') | judgement.contains('"peak_memory_bytes":')
        passes = select(Result).filter_by(group_id=group.id, outcome=Outcome.PASSED).order_by(Result.id)
        measured = passes.where(has_numbers | (Result.duration_s >= _LEAST_DURATION_STEP_S))
        for rows in nights.in_chunks(db, measured) if group.suite in before else ():
            found = list(_among(db, group, rows, before[group.suite]))
            metrics = series.likeliest(
                metrics + [each for each in found if each[1].metric not in speed.OF_ANY_TEST]
            )
            others = series.likeliest(
                others + [each for each in found if each[1].metric in speed.OF_ANY_TEST]
            )
    return tuple(suspect for _, suspect in sorted(metrics + others, key=lambda each: -each[0].score))


def _among(
    db: Transaction, group: Group, rows: Sequence[Result], before: Sequence[Group]
) -> Iterator[_Found]:
    history = _history(db, before, [row.test for row in rows])
    for row in rows:
        target = nights.target_of(db, group, row.kind_id)
        for metric, value in _numbers(group, row.judgement):
            by_night = history.get((row.test, target, metric))
            if not by_night:
                continue
            nightly = list(map(median, by_night.values()))
            if not (found := series.suspicion(nightly, value, speed.better(group.spec, metric))):
                continue
            if metric != speed.DURATION or abs(value - found.usual) >= _LEAST_DURATION_STEP_S:
                since = list(by_night)[found.last_usual]
                numbers = {"usual": found.usual, "value": value}
                yield (
                    found,
                    Suspect(result=row.id, metric=metric, since=since.id, is_plain=found.is_plain, **numbers),
                )


def _history(
    db: Transaction, groups: Iterable[Group], tests: list[str]
) -> dict[_Series, dict[Run, list[float]]]:
    """Newest first, and no further back than a series' last step."""
    history: dict[_Series, dict[Run, list[float]]] = {}
    stepped: dict[_Series, Run] = {}
    passes = select(Result.id, Result.test, Result.kind_id, Result.judgement).filter_by(
        outcome=Outcome.PASSED
    )
    for group in groups:
        night = group.run
        steps = {(each.result, each.metric) for each in night.changes.steps} if night.changes else set()
        # A night that was cancelled before it could time a step must not make the new number the usual one.
        left = night.changes.suspects if night.changes else ()
        undecided = {(each.result, each.metric) for each in left if each.is_plain}
        for result_id, test, kind_id, judgement in db.execute(passes.where(results_of(db, group.id, tests))):
            target = nights.target_of(db, group, kind_id)
            for metric, value in _numbers(group, judgement):
                key = (test, target, metric)
                if stepped.get(key, night) is night and (result_id, metric) not in undecided:
                    history.setdefault(key, {}).setdefault(night, []).append(value)
                if (result_id, metric) in steps:
                    stepped.setdefault(key, night)
    return history


def _numbers(group: Group, judgement: Judgement) -> Iterator[tuple[str, float]]:
    # A benchmark takes as long as it needs for a steady number, and a command as long as its cases.
    is_timed = judgement.is_counted and not any(attempt.hot for attempt in judgement.attempts)
    for metric, value in speed.numbers(judgement).items():
        if value > 0 and (metric != speed.DURATION or (is_timed and group.spec.kind != "benchmark")):
            yield metric, value
