"""Bisecting a slowdown: a commit fails if its number is nearer the bad commit's than the good one's."""

import math

from testrack.core.sources import Snapshot
from testrack.messages.answers import Behaviour, Trial
from testrack.messages.questions import AgainstBase
from testrack.messages.results import Result
from testrack.server.questions import speed, timing, trials
from testrack.server.questions.base import Base
from testrack.server.questions.children import Children, Reply

_SLOWER = ("slower",)


class Slowdown:
    def __init__(
        self, children: Children, result: Result, metric: str, good: Snapshot, bad: Snapshot
    ) -> None:
        self._children, self._result, self._metric, self._good = children, result, metric, good
        self._base = Base(children, AgainstBase(base=good))
        self._better = speed.better(children.parent.submission.job.suites[result.suite], metric)
        self._whole = self._timed(bad)
        slowdown = (self._whole or 1) ** (-1 if self._better == "higher" else 1)
        self.is_there = slowdown >= speed.LEAST_CHANGE

    def at_bad(self) -> Trial:
        return self._judged(self._whole, self._children.parent.id)

    def trial(self, reply: Reply) -> Trial:
        """`reply` has executed the test once, at the commit in question."""
        trial, tree = reply.trial(self._result), reply.run.snapshot
        if trial.failures:  # It is stepped over, as one that does not build.
            return Trial(behaviour=Behaviour.DOES_NOT_START, run=trial.run, message=trial.message)
        if not (tree and trial.behaviour is Behaviour.PASSES):
            return trial
        return self._judged(1.0 if tree.commit == self._good.commit else self._timed(tree), trial.run)

    def _timed(self, tree: Snapshot) -> float | None:
        """Its number over the good commit's."""
        result, metric, better = self._result, self._metric, self._better
        stage = f"timing commit {(tree.commit or '')[:12]} and the good one by turns"
        turns = timing.by_turns(self._children, stage, self._base, tree, [result])
        return speed.estimate(
            trials.subject(result), metric, turns.pairs(result, metric, better), better
        ).ratio

    def _judged(self, ratio: float | None, run: int) -> Trial:
        if not (ratio and self._whole):
            return Trial(behaviour=Behaviour.DOES_NOT_START, run=run, message=f"it gave no {self._metric}")
        if math.log(ratio) / math.log(self._whole) > 1 / 2:
            return Trial(
                behaviour=Behaviour.FAILS, run=run, executions=1, failures=1, signatures=_SLOWER, ratio=ratio
            )
        return Trial(behaviour=Behaviour.PASSES, run=run, executions=1, ratio=ratio)
