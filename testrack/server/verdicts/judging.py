"""From a test's attempts to its outcome and verdict. A rerun explains a failure and never erases it."""

import hashlib
from collections.abc import Sequence
from datetime import date
from statistics import median

from testrack.core.harnesses.signature import shared_signature, signature
from testrack.core.job_file.job import Expectation
from testrack.core.outcomes import AttemptRole, Cause, Execution, Outcome, Verdict
from testrack.core.vulkan.coverage import some_of
from testrack.messages.results import Judgement, RecordedAttempt

_TAKEDOWNS = 2
_NO_LONGER_A_FLAKE = 5
"""A known flake that fails this often without one pass is broken."""
FINE = (Outcome.PASSED, Outcome.SKIPPED)
NOT_EXECUTED = (Outcome.SKIPPED, Outcome.NOT_RUN)
UNEXPECTED_PASS = "expected to fail, but passed"


def is_lost(attempt: Execution) -> bool:
    """The farm cut it short, so it says nothing about the test."""
    return attempt.outcome is Outcome.NOT_RUN and attempt.cause in (Cause.DISCONNECTED, Cause.FARM)


def executions_owed(attempts: Sequence[RecordedAttempt], repeat: int, faults: int = 0) -> int:
    """`faults` is the run's count. Where devices fail by themselves, two losses prove little."""
    takedowns = _TAKEDOWNS + 1 if faults > _TAKEDOWNS else _TAKEDOWNS
    if _took_devices_down(attempts, takedowns):
        return 0
    return max(0, repeat - sum(each.role is AttemptRole.PLANNED and not is_lost(each) for each in attempts))


def judge(
    test: str, attempts: tuple[RecordedAttempt, ...], expectations: Sequence[Expectation], today: date
) -> Judgement:
    """`expectations` are those for this test on this device."""
    real = [attempt for attempt in attempts if not is_lost(attempt)]
    bad = [attempt for attempt in real if attempt.outcome not in FINE]
    current = [entry for entry in expectations if not entry.expired(today)]
    last = attempts[-1]
    if not bad and _took_devices_down(attempts):
        devices = " and ".join(each.device for each in attempts if each.cause is Cause.DISCONNECTED)
        message = "the device went away each time that this test ran"
        real = bad = [last.model_copy(update={"outcome": Outcome.CRASHED, "message": message})]
        note = f"It took down {devices}, and was not tried again."
        return _failure(test, attempts, real, bad, current, note)
    if bad:
        return _failure(test, attempts, real, bad, current)
    if is_lost(last) and (last.role is AttemptRole.PLANNED or not real):
        return Judgement(
            outcome=Outcome.NOT_RUN,
            verdict=Verdict.INFRA,
            message=last.message,
            cause=last.cause,
            signature=fingerprint(last),
            attempts=attempts,
        )
    telling = next((attempt for attempt in real if attempt.outcome is Outcome.SKIPPED), real[0])
    surprise = telling.outcome is Outcome.PASSED and any(entry.expect == "fail" for entry in current)
    return Judgement(
        outcome=telling.outcome,
        message=telling.message,
        note=UNEXPECTED_PASS if surprise else "",
        duration_s=telling.duration_s,
        gpu_use=telling.gpu_use,
        metrics=_metrics(real),
        attempts=attempts,
    )


def _took_devices_down(attempts: Sequence[RecordedAttempt], times: int = _TAKEDOWNS) -> bool:
    causes = [
        each.cause for each in attempts if each.role is AttemptRole.PLANNED and each.cause is not Cause.FARM
    ]
    return causes[-times:] == [Cause.DISCONNECTED] * times


def _failure(
    test: str,
    attempts: tuple[RecordedAttempt, ...],
    real: Sequence[RecordedAttempt],
    bad: Sequence[RecordedAttempt],
    expectations: Sequence[Expectation],
    note: str = "",
) -> Judgement:
    first = next((attempt for attempt in bad if attempt.outcome.is_failure), bad[0])
    polluter, polluters = next(((each.polluter, each.polluters) for each in bad if each.polluter), (None, ()))
    has_passed = any(attempt.outcome is Outcome.PASSED for attempt in real)
    verdict = Verdict.FLAKY if has_passed and not polluter else Verdict.NEW
    if polluter:
        note = f"Order-dependent: it passes alone, and fails after {polluter}."
    elif len(real) > 1:
        note = f"Failed {len(bad)} of {len(real)} times."
    may_be_flake = has_passed or len(bad) < _NO_LONGER_A_FLAKE
    for entry in expectations:
        is_of_the_kind = entry.expect == "fail" or (entry.expect == "flaky" and may_be_flake)
        if is_of_the_kind and all(entry.covers(attempt.message) for attempt in bad):
            verdict, note = Verdict.KNOWN, f"{note} Known: {entry.reason}".strip()
            break
    return Judgement(
        outcome=first.outcome,
        verdict=verdict,
        message=_with_last_shaders(first),
        note=note,
        cause=first.cause,
        signature=_digest(first.outcome, shared_signature(first.message, test)),
        polluters=polluters,
        polluter=polluter,
        failure_rate=len(bad) / len(real),
        duration_s=first.duration_s,
        gpu_use=first.gpu_use,
        metrics=_metrics(real),
        attempts=attempts,
    )


def _with_last_shaders(attempt: Execution) -> str:
    """They are no part of a signature, since a hang can be cut off anywhere."""
    if not (attempt.gpu_use and (last := attempt.gpu_use.last_submitted)):
        return attempt.message
    headline, *evidence = attempt.message.split("\n")
    named = f"Last submitted to the GPU, latest first: {', '.join(some_of(last[::-1]))}."
    return "\n".join([headline, named, *evidence])


def fails_only_by_its_cases(judgement: Judgement) -> bool:
    causes = {each.cause for each in judgement.attempts if each.outcome not in FINE and not is_lost(each)}
    return causes == {Cause.FAILED_CASES}


def fingerprint(attempt: RecordedAttempt) -> str:
    """Equal when one test fails in the same way again."""
    return _digest(attempt.outcome, signature(attempt.message))


def _digest(outcome: Outcome, text: str) -> str:
    return hashlib.sha256(f"{outcome} {text}".encode()).hexdigest()[:16]


def _metrics(attempts: Sequence[RecordedAttempt]) -> dict[str, float]:
    samples: dict[str, list[float]] = {}
    for attempt in attempts:
        if not attempt.hot:
            for name, value in attempt.metrics.items():
                samples.setdefault(name, []).append(value)
    return {name: median(values) for name, values in samples.items()}
