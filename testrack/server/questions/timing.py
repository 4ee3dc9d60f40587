"""Running two commits by turns, to compare their numbers."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import select

from testrack.core.job_file.job import LEAST_PAIRS
from testrack.core.outcomes import Outcome
from testrack.core.sources import Snapshot
from testrack.messages.answers import Behaviour, SpeedChange
from testrack.messages.results import Result
from testrack.messages.submission import selections_for
from testrack.server.questions import speed, trials
from testrack.server.questions.base import Base
from testrack.server.questions.children import Children, Reply
from testrack.server.store import results
from testrack.server.store.schema.runs import Result as ResultRow

_USUAL_PAIRS = 12
_SIDE_BUDGET_S = 150
"""Slow tests get fewer pairs, unless the job says how many."""
_TURN_BUDGET_S = 1
_MOST_IN_A_TURN = 5


class Turns(NamedTuple):
    measured: Sequence[Result] = ()
    """Those whose tests pass on the base too."""
    replies: Sequence[tuple[Reply | None, Reply]] = ()

    def pairs(self, of: Result, metric: str, better: speed.Better) -> list[speed.Pair]:
        return [_pair(both, of, metric, better) for both in self.replies]


def by_turns(children: Children, stage: str, base: Base, change: Snapshot, of: Sequence[Result]) -> Turns:
    on_base = base.try_again(stage, of, 1, "warm-up of the base")
    if not (measured := [each for each in of if on_base[each.id].behaviour is Behaviour.PASSES]):
        return Turns()
    selections = selections_for(measured)
    children.ask(stage, change, selections, detail="warm-up of the change", times=1)
    affordable_pairs = trials.affordable(measured, _SIDE_BUDGET_S, least=LEAST_PAIRS, most=_USUAL_PAIRS)
    count = children.parent.submission.job.speed.pairs or affordable_pairs
    times = trials.affordable(measured, _TURN_BUDGET_S, least=1, most=_MOST_IN_A_TURN)
    old, new = [], []
    for number in range(1, count + 1):
        # In the order ABBA, a steady drift and the cost of going first both cancel out.
        for side in ("base", "change") if number % 2 else ("change", "base"):
            if side == "base":
                old.append(base.ask(stage, selections, times, f"base {number}"))
            else:
                new.append(children.ask(stage, change, selections, detail=f"change {number}", times=times))
    return Turns(measured, list(zip(old, new, strict=True)))


def speed_changes(children: Children, base: Base) -> tuple[SpeedChange, ...]:
    """Of every metric of the run."""
    job, change = children.parent.submission.job, children.parent.snapshot
    if job.speed.pairs == 0 or not change:
        return ()
    turns = by_turns(children, "timing the base and the change by turns", base, change, _measured(children))
    changes = []
    for result in turns.measured:
        for metric in _metrics(result):
            better = speed.better(job.suites[result.suite], metric)
            changes.append(
                speed.estimate(trials.subject(result), metric, turns.pairs(result, metric, better), better)
            )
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
