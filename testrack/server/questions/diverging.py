"""The first dispatch at which a test's results on one GPU part from those on another, or from its own."""

from dataclasses import dataclass
from functools import reduce

from testrack.core.errors import TestrackError
from testrack.core.job_file.device_matching import is_named
from testrack.core.job_file.job import Job, Selector
from testrack.core.outcomes import Outcome
from testrack.core.vulkan.capture import MOST_PASSES, Capture, CaptureComparison, Captured, Deviation, Focus
from testrack.messages.answers import DivergenceAnswer, DivergenceEnding, Side, Trial
from testrack.messages.questions import Divergence
from testrack.messages.results import Result
from testrack.messages.runs import Blame
from testrack.messages.submission import Selection, selections_for
from testrack.server.questions import trials, wording
from testrack.server.questions.children import Children, Reply
from testrack.server.runs.problems import note


class _UnobservedError(TestrackError):
    """Why nothing can be said. It completes a sentence."""


def diverge(children: Children, question: Divergence) -> DivergenceAnswer:
    try:
        answer = _answer(children, question)
    except _UnobservedError as why:
        answer = DivergenceAnswer(ending=DivergenceEnding.UNOBSERVED, reason=str(why))
    if answer.ending is DivergenceEnding.UNOBSERVED:
        note(children.db, children.parent, Blame.FARM, "the dispatches could not all be compared")
    elif answer.ending is not DivergenceEnding.SAME:
        note(children.db, children.parent, Blame.SUITE, f"the sides part at dispatch {answer.dispatch:,}")
    return answer


@dataclass
class _Side:
    """A test on one GPU, as it ran without capture, and its executions under capture."""

    children: Children
    result: Result
    run: int
    job: Job
    captured: dict[int, Trial]
    """By child run."""

    def capture(self, stage: str, detail: str, capture: Capture) -> Captured:
        assert self.children.parent.snapshot
        alone = self.result.model_copy(update={"polluters": (), "polluter": None})
        selections = [
            selection.model_copy(update={"capture": capture}) for selection in selections_for([alone])
        ]
        reply = self.children.ask(
            stage, self.children.parent.snapshot, selections, detail=detail, job=self.job, times=1
        )
        self.captured[reply.run.id] = trial = reply.trial(self.result)
        again = reply.results.get(trials.key(self.result))
        if not (again and again.attempts and (captured := again.attempts[-1].captured)):
            raise _UnobservedError(f"under capture on {self.result.gpu}, the test {wording.behaviour(trial)}")
        if captured.failure:
            raise _UnobservedError(f"on {self.result.gpu}, {captured.failure}")
        return captured

    def summary(self) -> Side:
        return Side(
            **dict(trials.subject(self.result)),
            without_capture=trials.trial(self.result, self.run),
            with_capture=reduce(trials.pooled, self.captured.values()),
        )


def _answer(children: Children, question: Divergence) -> DivergenceAnswer:
    run = children.parent
    results = _results_of_one_test(children.own)
    references = [each for each in results if _is_on(each, question.reference)]
    if not (suspects := [each for each in results if each not in references]):
        remedy = "attach the suspect, name it with --virtual, or leave out --reference"
        raise _UnobservedError(f"the test ran on no GPU but the reference, {question.reference}; {remedy}")
    wanted = [each for each in suspects if _is_on(each, run.submission.device)] or suspects
    chosen = next((each for each in wanted if each.outcome.is_failure), wanted[0])
    suspect = reference = _Side(children, chosen, run.id, run.submission.job, {})
    if references:
        reference = _Side(children, references[0], run.id, _anywhere(suspect.job, chosen.suite), {})
    elif question.reference:
        reference = _run_on(children, chosen, question.reference)
    for repeat in range(1, question.repeat + 1):
        answer = _search(suspect, reference, question, repeat)
        if answer.ending is not DivergenceEnding.SAME:
            break
    return answer.model_copy(
        update={
            "suspect": suspect.summary(),
            "reference": reference.summary() if question.reference else None,
            "comparisons": repeat,
            "other_gpus": tuple(sorted({each.gpu for each in wanted} - {chosen.gpu})),
        }
    )


def _is_on(result: Result, pattern: str | None) -> bool:
    return pattern is not None and is_named(pattern, result.device, result.driver, result.gpu)


def _results_of_one_test(reply: Reply) -> list[Result]:
    """Those in which it was executed. A command stands for its cases."""
    named = {(each.suite, each.case_of or each.test) for each in reply.selected()}
    if len(named) > 1:
        found = wording.names(sorted(f"{suite}: {test}" for suite, test in named))
        raise _UnobservedError(f"--test names {len(named)} tests; choose one, with --suite too, of {found}")
    results = [each for each in reply.results.values() if (each.suite, each.test) in named]
    if executed := [each for each in results if each.outcome not in (Outcome.SKIPPED, Outcome.NOT_RUN)]:
        return executed
    if results:
        trial = trials.trial(results[0], reply.run.id)
        raise _UnobservedError(f"on {results[0].gpu}, the test {wording.behaviour(trial)}")
    errors = [wording.gist(each.message) for each in reply.run.errors]
    suites = wording.names(sorted(reply.run.submission.suites))
    absent = f"there is no such test in {suites}; `testrack run --list` prints their names"
    raise _UnobservedError(errors[0] if errors else absent)


def _anywhere(job: Job, name: str) -> Job:
    """A reference need not be among the suite's own devices, and is compared with nothing."""
    suite = job.suites[name].on_one_device().model_copy(update={"devices": Selector()})
    return job.model_copy(update={"suites": job.suites | {name: suite}})


def _run_on(children: Children, suspect: Result, pattern: str) -> _Side:
    run = children.parent
    assert run.snapshot
    job = _anywhere(run.submission.job, suspect.suite)
    selections = [Selection(suite=suspect.suite, tests=(suspect.test,))]
    reply = children.ask(
        "running the test on the reference", run.snapshot, selections, job=job, times=1, device=pattern
    )
    try:
        return _Side(children, _results_of_one_test(reply)[0], reply.run.id, job, {})
    except _UnobservedError as why:
        raise _UnobservedError(f"the reference, {pattern}, did not run the test: {why}") from None


def _search(suspect: _Side, reference: _Side, question: Divergence, repeat: int) -> DivergenceAnswer:
    """Repeats share the reference's recordings."""
    focus: Focus | None = Focus()
    deviations: dict[int, Deviation] = {}
    gaps: dict[str, None] = {}
    passes = transferred_bytes = 0
    while focus is not None:
        if (passes := passes + 1) > MOST_PASSES:
            raise _UnobservedError(f"{MOST_PASSES} passes did not narrow it down")
        capture = Capture(tolerance=question.tolerance, focus=focus)
        recorded = reference.capture(
            "capturing the reference", f"pass {passes}, {focus.digest()[:8]}", capture
        )
        against = capture.model_copy(update={"against": recorded.recording})
        compared = suspect.capture("capturing the suspect", f"pass {passes} of repeat {repeat}", against)
        comparison = compared.comparison or CaptureComparison()
        deviations |= {each.dispatch: each for each in comparison.deviations}
        gaps |= dict.fromkeys((*compared.gaps, *recorded.gaps))
        transferred_bytes += recorded.transferred_bytes + compared.transferred_bytes
        focus = comparison.next
    return _concluded(comparison, compared.dispatches, len(deviations)).model_copy(
        update={
            "deviations": tuple(each for _, each in sorted(deviations.items())),
            "gaps": tuple(gaps),
            "passes": passes,
            "transferred_bytes": transferred_bytes,
        }
    )


def _concluded(last: CaptureComparison, dispatches: int, compared: int) -> DivergenceAnswer:
    difference, parting = last.difference, last.parting
    found: dict[str, object]
    if difference and not (parting and parting.dispatch <= difference.dispatch):
        found = difference.model_dump(include={"dispatch", "shader", "index"})
        found["ending"] = DivergenceEnding.FOUND
    elif parting:
        found = {"ending": DivergenceEnding.DIFFERENT_WORK, "dispatch": parting.dispatch}
    elif not dispatches:
        found = {"ending": DivergenceEnding.UNOBSERVED, "reason": "the test submitted no compute dispatch"}
    elif compared < dispatches:
        reason = f"only {compared:,} of {dispatches:,} dispatches could be compared, and none differs"
        found = {"ending": DivergenceEnding.UNOBSERVED, "reason": reason}
    else:
        found = {"ending": DivergenceEnding.SAME}
    return DivergenceAnswer.model_validate(
        found | {"dispatches": dispatches, "difference": difference, "parting": parting}
    )
