"""A question's answer, in the words that reports show."""

from collections.abc import Iterable, Iterator, Sequence

from testrack.core.job_file.job import LEAST_PAIRS, Expectation
from testrack.messages.answers import (
    Answer,
    BaseAnswer,
    Behaviour,
    BisectionAnswer,
    BisectionEnding,
    DivergenceAnswer,
    ProofAnswer,
    ProofEnding,
    SpeedChange,
    Subject,
    Trial,
)
from testrack.messages.sections import Phrase, Row, Section
from testrack.reports import divergence
from testrack.reports.wording import one_line, plural, ratio
from testrack.server.questions.speed import CONFIDENCE

PROOF_ENDINGS = {
    ProofEnding.PROVEN: "Proven: the test fails without the fix, and passes with it.",
    ProofEnding.PASSES_BOTH_WAYS: "Not proven: the test passes both ways, so it does not guard the fix.",
    ProofEnding.FAILS_BOTH_WAYS: "Not proven: the test fails both ways.",
    ProofEnding.FAILS_WITH_FIX: "Not proven: the test fails with the fix.",
    ProofEnding.DOES_NOT_BUILD_WITHOUT_FIX: (
        "Not proven: the test does not compile without the fix. Name the files that it needs with --keep."
    ),
    ProofEnding.DOES_NOT_RUN_WITHOUT_FIX: (
        "Not proven: without the fix the test is absent or does not start. Name its files with --keep."
    ),
    ProofEnding.DOES_NOT_RUN_WITH_FIX: "Not proven: the change itself does not build or start.",
    ProofEnding.FLAKY: "Not proven: the test is flaky.",
    ProofEnding.SKIPPED: "Not proven: the test was skipped.",
    ProofEnding.NO_SUCH_TEST: "Not proven: the change has no such test.",
    ProofEnding.FARM_TROUBLE: "Not proven: the farm could not run the test both ways.",
}
_DEAD_ENDS = {
    BisectionEnding.DOES_NOT_FAIL_AT_BAD: "No answer: no such test failed at the bad commit.",
    BisectionEnding.DOES_NOT_PASS_AT_GOOD: (
        "No answer: the good commit must be an older one of the bad commit's line, at which the test passes."
    ),
    BisectionEnding.IS_NO_WORSE: "No answer: by turns, the bad commit is not clearly the worse one.",
    BisectionEnding.FARM_TROUBLE: "No answer: the farm could not run the test.",
}
_MOST_NAMES = 12


def sections(answer: Answer, borrowed: Sequence[str], *, has_errors: bool) -> tuple[Section, ...]:
    parts: dict[str, Iterable[Row | str]]
    match answer:
        case BaseAnswer():
            parts = {
                "Base": _base(answer, has_errors=has_errors),
                "Tests that the base runs and the change does not": _lost(answer),
                "Changed shaders that no test ran": answer.untested_shaders,
                "Expectations that the change adds": map(expectation, answer.added_expectations),
                "Speed, as change over base": map(_speed, sorted(answer.speed, key=_worse_first)),
            }
        case ProofAnswer():
            parts = {"Proof": _proof(answer)}
        case BisectionAnswer():
            parts = {"Bisection": _bisection(answer)}
        case DivergenceAnswer():
            parts = {"Divergence": _divergence(answer), "Not captured": answer.gaps}
    if borrowed:
        parts["Ignored by git, so other commits get the working tree's copy"] = [names(borrowed)]
    return tuple(Section.of(title, said) for title, lines in parts.items() if (said := tuple(lines)))


def gist(message: str) -> str:
    return one_line(message, 200).rstrip(".")


def behaviour(trial: Trial) -> str:
    """What follows "it"."""
    if trial.ratio:
        return f"gives {ratio(trial.ratio)} times the good commit's number"
    if trial.failures:
        return f"fails {trial.failures} of {plural(trial.executions, 'time')}"
    if trial.executions:
        return f"passes {trial.executions} of {plural(trial.executions, 'time')}"
    words = (
        "met farm trouble" if trial.behaviour is Behaviour.FARM_TROUBLE else trial.behaviour.replace("_", " ")
    )
    return f"{words} ({gist(trial.message)})" if trial.message else words


def expectation(entry: Expectation) -> str:
    limits = entry.model_dump(exclude={"test", "expect", "reason"}, exclude_defaults=True)
    scope = "".join(f", {key} {value}" for key, value in limits.items())
    return f"{entry.test} ({entry.expect}{scope}): {entry.reason}"


def too_slow(changes: Sequence[SpeedChange], limit: float) -> str:
    return "\n".join([f"worse than the base by more than speed.fail_above, {limit:g}", *map(_speed, changes)])


def _named(about: Subject) -> str:
    return f"{about.suite}: {about.test} on {about.gpu} ({about.driver})"


def names(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _MOST_NAMES} more" if paths[_MOST_NAMES:] else ""
    return (", ".join(paths[:_MOST_NAMES]) or "nothing") + more


def _base(answer: BaseAnswer, *, has_errors: bool) -> Iterator[str]:
    if answer.commit:
        yield f"The base is {answer.commit[:12]}."
    for suite, obstacle in answer.obstacles.items():
        yield f'On the base, suite "{suite}" {behaviour(obstacle)}. That excuses nothing.'
    if has_errors:
        yield "The base never excuses a failed build, an unmet requirement or another error outside tests."


def _lost(answer: BaseAnswer) -> Iterator[str]:
    yield from (f'suite "{name}" is removed from the job' for name in answer.removed_suites)
    for test in answer.lost:
        yield f"{_named(test)} is {test.how}" + (f": {gist(test.message)}" if test.message else "")


def _worse_first(change: SpeedChange) -> tuple[bool, bool]:
    return change.finding != "worse", change.finding == "same"


def _speed(change: SpeedChange) -> str:
    return f"{_named(change)}: {change.metric}: {finding(change)}"


def finding(change: SpeedChange) -> str:
    pairs = plural(change.pairs, "pair")
    if change.left_out:
        pairs += f"; {change.left_out} left out, as hot or without a number"
    if not (change.ratio and change.interval):
        return f"unknown, since it takes {LEAST_PAIRS} pairs ({pairs})"
    low, high = map(ratio, change.interval)
    word = "no clear change" if change.finding == "same" else change.finding
    return f"{word}, {ratio(change.ratio)} ({CONFIDENCE:.0%} interval {low} to {high}, {pairs})"


def _proof(answer: ProofAnswer) -> Iterator[str]:
    yield PROOF_ENDINGS[answer.ending]
    for row in answer.tests:
        yield _named(row)
        for side, trial in (("Without", row.without_fix), ("With", row.with_fix)):
            how = f": {gist(trial.message)}" if trial.failures else ""
            yield f"{side} the fix, it {behaviour(trial)}{how}"
    if answer.tests:
        yield f"Kept: {names(answer.kept)}"
        yield f"Taken out: {names(answer.taken_out)}"
        if not answer.taken_out:
            yield "Both sides were the same. Give a --base that lacks the fix, and --keep only the tests."


def _bisection(answer: BisectionAnswer) -> Iterator[Row | str]:
    subjects = {step.commit: step.subject for step in answer.steps}
    if answer.first_bad:
        yield "The first bad commit is ", _commit(answer.first_bad), f" {subjects[answer.first_bad]}"
    elif answer.candidates:
        yield (
            f"The first bad commit is in a range of {len(answer.candidates)}, since all but the last had to "
            f"be stepped over: {names([commit[:12] for commit in answer.candidates])}"
        )
    else:
        yield _DEAD_ENDS[answer.ending]
    if answer.about:
        yield _named(answer.about)
    yield from ((_commit(step.commit), f" {behaviour(step.trial)}: {step.subject}") for step in answer.steps)


def _commit(name: str) -> Phrase:
    return Phrase(text=name[:12], commit=name)


def _divergence(answer: DivergenceAnswer) -> Iterator[str]:
    yield divergence.conclusion(answer)
    yield from divergence.details(answer)
    for role, side in (("Suspect", answer.suspect), ("Reference", answer.reference)):
        if side:
            both = f"{behaviour(side.without_capture)}, and under capture it {behaviour(side.with_capture)}"
            yield f"{role}: {_named(side)}. It {both}."
    suspect = answer.suspect
    if suspect and suspect.without_capture.failures and not suspect.with_capture.failures:
        yield (
            "Capture makes the failure vanish. It adds barriers round each dispatch, so suspect a "
            "missing one; or the failure is rare, or needs an earlier test."
        )
    if answer.other_gpus:
        yield f"The test also ran on {names(answer.other_gpus)}. Choose the suspect with --device."
