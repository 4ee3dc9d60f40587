"""Running the base and the change by turns, to compare their metrics."""

from collections.abc import Sequence

from sqlalchemy import select

from jobs.outcomes import Outcome
from jobs.spec.job import LEAST_PAIRS
from orchestrator.inquiries import speed, trials
from orchestrator.inquiries.base import Base
from orchestrator.inquiries.children import Children, Reply
from orchestrator.messages.answers import Conduct, SpeedChange
from orchestrator.messages.results import Result
from orchestrator.messages.submission import picks_for
from orchestrator.store import results
from orchestrator.store.schema.runs import Result as ResultRow

_STAGE = "timing the base and the change by turns"
_USUAL_PAIRS = 12
_SIDE_BUDGET_S = 150
"""Slow tests get fewer pairs, unless the job says how many."""
_TURN_BUDGET_S = 1
_MOST_IN_A_TURN = 5


def speed_changes(children: Children, base: Base) -> tuple[SpeedChange, ...]:
    job, change = children.parent.submission.job, children.parent.snapshot
    measured = _measured(children) if job.speed.pairs != 0 else []
    on_base = base.try_again(_STAGE, measured, 1, "warm-up of the base")
    measured = [each for each in measured if on_base[each.id].conduct is Conduct.PASSES]
    if not (measured and change):
        return ()
    picks = picks_for(measured)
    children.ask(_STAGE, change, picks, detail="warm-up of the change", times=1)
    affordable_pairs = trials.affordable(measured, _SIDE_BUDGET_S, least=LEAST_PAIRS, most=_USUAL_PAIRS)
    count = job.speed.pairs or affordable_pairs
    times = trials.affordable(measured, _TURN_BUDGET_S, least=1, most=_MOST_IN_A_TURN)
    turns: dict[str, list[Reply | None]] = {"base": [], "change": []}
    for number in range(1, count + 1):
        # In the order ABBA, a steady drift and the cost of going first both cancel out.
        for side in ("base", "change") if number % 2 else ("change", "base"):
            detail = f"{side} {number}"
            if side == "base":
                turns[side].append(base.ask(_STAGE, picks, times, detail))
            else:
                turns[side].append(children.ask(_STAGE, change, picks, detail=detail, times=times))
    changes = []
    for result in measured:
        declared = job.suites[result.suite].declared_metrics
        for metric in _metrics(result):
            better = declared.get(metric)
            pairs = [_pair(both, result, metric, better) for both in zip(*turns.values(), strict=True)]
            changes.append(speed.estimate(trials.subject(result), metric, pairs, better))
    return tuple(changes)


def _measured(children: Children) -> list[Result]:
    db = children.db
    passes = select(ResultRow).filter_by(outcome=Outcome.PASSED).order_by(ResultRow.id)
    found = [
        results.describe(db, row, group)
        for group in children.parent.groups
        if group.spec.declared_metrics or group.spec.reports_cases
        for row in db.scalars(passes.filter_by(group_id=group.id)).all()
    ]
    return [each for each in found if _metrics(each)]


def _metrics(result: Result) -> list[str]:
    """Those of hot attempts too: the device may have cooled since."""
    return list(dict.fromkeys(name for attempt in result.attempts for name in attempt.metrics))


def _pair(replies: Sequence[Reply | None], of: Result, metric: str, better: speed.Better) -> speed.Pair:
    old, new = (reply.results.get(trials.key(of)) if reply else None for reply in replies)
    if old and new and old.device == new.device and old.outcome is new.outcome is Outcome.PASSED:
        return speed.best(old.attempts, metric, better), speed.best(new.attempts, metric, better)
    return None, None
