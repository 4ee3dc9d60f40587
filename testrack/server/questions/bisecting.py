"""The first commit at which a test fails, or is slower."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from testrack.core.errors import TestrackError
from testrack.core.sources import GitSource, Snapshot
from testrack.messages.answers import Behaviour, BisectionAnswer, BisectionEnding, BisectionStep, Trial
from testrack.messages.questions import Bisection
from testrack.messages.results import Result
from testrack.messages.runs import Blame
from testrack.messages.submission import selections_for
from testrack.server.questions import trials
from testrack.server.questions.children import Children, Reply
from testrack.server.questions.slowdowns import Slowdown
from testrack.server.runs.problems import note

_NOT_THERE = (Behaviour.IS_ABSENT, Behaviour.IS_SKIPPED)


class _DeadEndError(TestrackError):
    def __init__(self, ending: BisectionEnding) -> None:
        self.ending = ending


class _Fault(NamedTuple):
    """What one test does wrong on one device, and how to tell it at another commit."""

    result: Result
    at_bad: Trial
    executions: int
    trial: Callable[[Reply], Trial]


def bisect(children: Children, question: Bisection) -> BisectionAnswer:
    run = children.parent
    try:
        fault = _slowdown(children, question, question.metric) if question.metric else _failure(children)
    except _DeadEndError as dead_end:
        is_farm = any(problem.blame is Blame.FARM for problem in run.problems)
        return BisectionAnswer(ending=BisectionEnding.FARM_TROUBLE if is_farm else dead_end.ending)
    history = _History(children, fault)
    try:
        candidates = history.search(question.good, run.history)
        ending = BisectionEnding.RANGE if len(candidates) > 1 else BisectionEnding.FOUND
    except _DeadEndError as dead_end:
        candidates, ending = (), dead_end.ending
    return BisectionAnswer(
        ending=ending,
        about=trials.subject(fault.result),
        first_bad=candidates[0] if ending is BisectionEnding.FOUND else None,
        candidates=tuple(candidates),
        steps=tuple(history.steps.values()),
    )


def _failure(children: Children) -> _Fault:
    bad = children.parent.snapshot
    if not (bad and (failing := _failure_at_bad(children, bad))):
        raise _DeadEndError(BisectionEnding.DOES_NOT_FAIL_AT_BAD)
    result, trial = failing
    return _Fault(result, trial, trials.enough_executions(trial), lambda reply: reply.trial(result))


def _slowdown(children: Children, question: Bisection, metric: str) -> _Fault:
    bad, own = children.parent.snapshot, children.own
    measured = [each for each in own.results.values() if each.test == question.case] or own.selected()
    good = children.ask("checking out the good commit", _at(children, question.good), ()).run.snapshot
    if not (bad and good and measured):
        raise _DeadEndError(BisectionEnding.IS_NO_WORSE)
    if not (slowdown := Slowdown(children, measured[0], metric, good, bad)).is_there:
        raise _DeadEndError(BisectionEnding.IS_NO_WORSE)
    return _Fault(measured[0], slowdown.at_bad(), 1, slowdown.trial)


def _at(children: Children, ref: str) -> GitSource:
    source = children.parent.submission.source
    assert isinstance(source, GitSource)
    return GitSource(url=source.url, ref=ref, directory=source.directory)


def _failure_at_bad(children: Children, bad: Snapshot) -> tuple[Result, Trial] | None:
    """The selected test that fails most often, on the GPU where it does, with its measured rate."""
    found = [(each, trials.trial(each, children.parent.id)) for each in children.own.selected()]
    for number, times in enumerate(trials.FLAKE_ROUNDS, 1):
        found = [pair for pair in found if pair[1].failures] or [pair for pair in found if pair[1].executions]
        if not found or (number > 1 and any(trial.behaviour is Behaviour.FAILS for _, trial in found)):
            break
        stage, selections = "measuring how often the test fails", selections_for(each for each, _ in found)
        reply = children.ask(stage, bad, selections, detail=f"round {number}", times=times)
        found = [(each, trials.pooled(trial, reply.trial(each))) for each, trial in found]
    for _, trial in found:
        if trial.behaviour is Behaviour.FARM_TROUBLE:
            note(children.db, children.parent, Blame.FARM, trial.message)
            return None
    failing = [pair for pair in found if pair[1].failures]
    return max(failing, key=lambda pair: pair[1].failures / pair[1].executions, default=None)


class _History:
    """One test on one device, at any commit. `steps` holds the commits that were tried, by their refs."""

    def __init__(self, children: Children, fault: _Fault) -> None:
        bad = children.parent.snapshot
        assert bad and bad.commit
        self._children, self._fault = children, fault
        self._parents = {bad.commit: bad.parents}
        self._fine: tuple[Behaviour, ...] = (Behaviour.PASSES,)
        self.steps = {bad.commit: BisectionStep(commit=bad.commit, subject=bad.subject, trial=fault.at_bad)}

    def search(self, good: str, commits: Sequence[str]) -> Sequence[str]:
        if self._try(good).behaviour in _NOT_THERE:
            # The test is newer than `good`, so it cannot have failed before it came.
            self._fine += _NOT_THERE
        if self._is_bad(good) is False and commits and (candidates := self._narrow(commits)):
            return candidates
        raise _DeadEndError(BisectionEnding.DOES_NOT_PASS_AT_GOOD)

    def _narrow(self, commits: Sequence[str]) -> Sequence[str]:
        """Along first parents, and then into a branch that the bad commit merges. Empty if none is good."""
        candidates = self._along(commits)
        if len(candidates) > 1:
            return candidates
        first, *merged = self._parents[candidates[0]] or [None]
        # A line that forked before the good commit starts at one that has not been tried.
        if first and self._is_bad(first):
            return ()
        for tip in filter(self._is_bad, filter(None, merged)):
            source = _at(self._children, tip).model_copy(update={"history_since": first})
            branch = self._children.ask(f"listing the branch that ends in {tip[:12]}", source, ()).run.history
            if branch and (inside := self._narrow(branch)):
                return inside
        return candidates

    def _along(self, commits: Sequence[str]) -> Sequence[str]:
        """A failure of another kind is passed by, if it was mended before this one came."""
        candidates = first_bad(commits, self._is_bad)
        later = commits[commits.index(candidates[-1]) :]
        if self._is_the_same(later[0]) or not self._is_the_same(later[-1]):
            return candidates
        same = first_bad(later[1:], self._is_the_same)
        return candidates if self._is_bad(later[later.index(same[0]) - 1]) else same

    def _is_bad(self, ref: str) -> bool | None:
        """None for a commit that has to be stepped over."""
        trial = self._try(ref)
        if trial.failures:
            return True
        return False if trial.behaviour in self._fine else None

    def _is_the_same(self, ref: str) -> bool | None:
        return self._is_bad(ref) and not set(self._try(ref).signatures).isdisjoint(
            self._fault.at_bad.signatures
        )

    def _try(self, ref: str) -> Trial:
        for asked, step in self.steps.items():
            if ref in (asked, step.commit):
                return step.trial
        reply = self._children.ask(
            f"trying commit {ref[:12]}",
            _at(self._children, ref),
            selections_for([self._fault.result]),
            detail=ref,
            times=self._fault.executions,
        )
        trial, tree = self._fault.trial(reply), reply.run.snapshot
        commit = (tree and tree.commit) or ref
        self._parents[commit] = tree.parents if tree else ()
        self.steps[ref] = BisectionStep(commit=commit, subject=tree.subject if tree else "", trial=trial)
        if trial.behaviour is Behaviour.FARM_TROUBLE:
            raise _DeadEndError(BisectionEnding.FARM_TROUBLE)
        return trial


def first_bad(commits: Sequence[str], is_bad: Callable[[str], bool | None]) -> Sequence[str]:
    """The commits of which one is the first bad one: several, if None is all that those before it give.

    `commits` go from the oldest, which follows a good one, to a bad one.
    """
    good, bad = -1, len(commits) - 1
    unjudged: list[int] = []
    while True:
        edges = [good, *sorted(index for index in unjudged if good < index < bad), bad]
        # Commits that do not build come in stretches, so the widest gap is the best place to look.
        start, end = max(pairwise(edges), key=lambda gap: gap[1] - gap[0])
        if end - start < 2:
            return commits[good + 1 : bad + 1]
        middle = (start + end) // 2
        match is_bad(commits[middle]):
            case None:
                unjudged.append(middle)
            case True:
                bad = middle
            case False:
                good = middle
