"""The first commit at which a test fails."""

from collections.abc import Sequence

from jobs.errors import TestrackError
from jobs.sources import GitSource, Snapshot
from orchestrator.inquiries import search, trials
from orchestrator.inquiries.children import Children
from orchestrator.messages.answers import BisectionAnswer, BisectionEnding, Conduct, Step, Trial
from orchestrator.messages.inquiries import Bisection
from orchestrator.messages.results import Result
from orchestrator.messages.runs import Blame
from orchestrator.messages.submission import picks_for
from orchestrator.runs.problems import note

_NOT_THERE = (Conduct.IS_ABSENT, Conduct.IS_SKIPPED)


class _DeadEndError(TestrackError):
    def __init__(self, ending: BisectionEnding) -> None:
        self.ending = ending


def bisect(children: Children, inquiry: Bisection) -> BisectionAnswer:
    run = children.parent
    if not (run.snapshot and (failing := _failure_at_bad(children, run.snapshot))):
        is_farm = any(problem.blame is Blame.FARM for problem in run.problems)
        ending = BisectionEnding.FARM_TROUBLE if is_farm else BisectionEnding.DOES_NOT_FAIL_AT_BAD
        return BisectionAnswer(ending=ending)
    result, trial = failing
    history = _History(children, result, run.snapshot, trial)
    try:
        candidates = history.search(inquiry.good, run.history)
        ending = BisectionEnding.RANGE if len(candidates) > 1 else BisectionEnding.FOUND
    except _DeadEndError as dead_end:
        candidates, ending = (), dead_end.ending
    return BisectionAnswer(
        ending=ending,
        about=trials.subject(result),
        first_bad=candidates[0] if ending is BisectionEnding.FOUND else None,
        candidates=tuple(candidates),
        steps=tuple(history.steps.values()),
    )


def _failure_at_bad(children: Children, bad: Snapshot) -> tuple[Result, Trial] | None:
    """The picked test that fails most often, on the GPU where it does, with its measured rate."""
    found = [(each, trials.trial(each, children.parent.id)) for each in children.own.picked()]
    for number, times in enumerate(trials.FLAKE_ROUNDS, 1):
        found = [pair for pair in found if pair[1].failures] or [pair for pair in found if pair[1].executions]
        if not found or (number > 1 and any(trial.conduct is Conduct.FAILS for _, trial in found)):
            break
        stage, picks = "measuring how often the test fails", picks_for(each for each, _ in found)
        reply = children.ask(stage, bad, picks, detail=f"round {number}", times=times)
        found = [(each, trials.pooled(trial, reply.trial(each))) for each, trial in found]
    for _, trial in found:
        if trial.conduct is Conduct.FARM_TROUBLE:
            note(children.db, children.parent, Blame.FARM, trial.message)
            return None
    failing = [pair for pair in found if pair[1].failures]
    return max(failing, key=lambda pair: pair[1].failures / pair[1].executions, default=None)


class _History:
    """One test on one device, at any commit. `steps` holds the commits that were tried, by their refs."""

    def __init__(self, children: Children, result: Result, bad: Snapshot, failing: Trial) -> None:
        source = children.parent.submission.source
        assert isinstance(source, GitSource) and bad.commit
        self._children, self._result, self._failing = children, result, failing
        self._source = GitSource(url=source.url, ref=bad.commit, directory=source.directory)
        self._parents = {bad.commit: bad.parents}
        self._fine: tuple[Conduct, ...] = (Conduct.PASSES,)
        self.steps = {bad.commit: Step(commit=bad.commit, subject=bad.subject, trial=failing)}

    def search(self, good: str, commits: Sequence[str]) -> Sequence[str]:
        if self._try(good).conduct in _NOT_THERE:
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
            source = self._source.model_copy(update={"ref": tip, "history_since": first})
            branch = self._children.ask(f"listing the branch that ends in {tip[:12]}", source, ()).run.history
            if branch and (inside := self._narrow(branch)):
                return inside
        return candidates

    def _along(self, commits: Sequence[str]) -> Sequence[str]:
        """A failure of another kind is passed by, if it was mended before this one came."""
        candidates = search.first_bad(commits, self._is_bad)
        later = commits[commits.index(candidates[-1]) :]
        if self._is_the_same(later[0]) or not self._is_the_same(later[-1]):
            return candidates
        same = search.first_bad(later[1:], self._is_the_same)
        return candidates if self._is_bad(later[later.index(same[0]) - 1]) else same

    def _is_bad(self, ref: str) -> bool | None:
        """None for a commit that has to be stepped over."""
        trial = self._try(ref)
        if trial.failures:
            return True
        return False if trial.conduct in self._fine else None

    def _is_the_same(self, ref: str) -> bool | None:
        return self._is_bad(ref) and not set(self._try(ref).signatures).isdisjoint(self._failing.signatures)

    def _try(self, ref: str) -> Trial:
        for asked, step in self.steps.items():
            if ref in (asked, step.commit):
                return step.trial
        reply = self._children.ask(
            f"trying commit {ref[:12]}",
            self._source.model_copy(update={"ref": ref}),
            picks_for([self._result]),
            detail=ref,
            times=trials.enough_executions(self._failing),
        )
        trial, tree = reply.trial(self._result), reply.run.snapshot
        commit = (tree and tree.commit) or ref
        self._parents[commit] = tree.parents if tree else ()
        self.steps[ref] = Step(commit=commit, subject=tree.subject if tree else "", trial=trial)
        if trial.conduct is Conduct.FARM_TROUBLE:
            raise _DeadEndError(BisectionEnding.FARM_TROUBLE)
        return trial
