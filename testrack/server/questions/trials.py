"""What a test's executions in one run show, and how many are enough."""

import math
from collections.abc import Iterable

from testrack.core.devices import Gpu
from testrack.core.outcomes import Outcome, Verdict
from testrack.messages.answers import Behaviour, Subject, Trial
from testrack.messages.results import Result
from testrack.server.verdicts.judging import fingerprint

Key = tuple[str, str, str, Gpu]

FLAKE_ROUNDS = (10, 40)
"""Executions in each round of the search for an intermittent failure. It finds one of 6% 19 times in 20."""
_MISS_CHANCE = 0.002
"""The accepted chance that a test which fails at the measured rate passes every time."""
_MOST_EXECUTIONS = 300
_Z = 1.645
"""For a one-sided 95% bound."""
_BY_OUTCOME = {
    Outcome.PASSED: Behaviour.PASSES,
    Outcome.SKIPPED: Behaviour.IS_SKIPPED,
    Outcome.NOT_RUN: Behaviour.DOES_NOT_START,
}


def key(result: Result) -> Key:
    """Equal for the results, in different runs, of one test on one kind of GPU."""
    return result.suite, result.group, result.test, Gpu.of(result)


def subject(result: Result) -> Subject:
    return Subject(suite=result.suite, test=result.test, gpu=result.gpu, driver=result.driver)


def trial(result: Result, run: int) -> Trial:
    passes = sum(attempt.outcome is Outcome.PASSED for attempt in result.attempts)
    failures = 0
    if result.verdict is Verdict.INFRA:
        behaviour = Behaviour.FARM_TROUBLE
    elif result.outcome.is_failure:
        behaviour = Behaviour.FLAKES if passes else Behaviour.FAILS
        # A test that takes devices down fails with no attempt that did.
        failures = sum(attempt.outcome.is_failure for attempt in result.attempts) or 1
    else:
        behaviour = _BY_OUTCOME[result.outcome]
    return Trial(
        behaviour=behaviour,
        run=run,
        device=result.device,
        executions=passes + failures,
        failures=failures,
        signatures=signatures(result),
        message=result.message,
    )


def signatures(result: Result) -> tuple[str, ...]:
    """One for each way in which the test failed."""
    if not (result.outcome.is_failure and result.signature):
        return ()
    seen = {fingerprint(attempt) for attempt in result.attempts if attempt.outcome.is_failure}
    return tuple(sorted(seen or {result.signature}))


def pooled(earlier: Trial, later: Trial) -> Trial:
    """Two trials of one test at one source, as one. A later one that executed nothing spoils both."""
    if not (earlier.executions and later.executions):
        return later
    return (earlier if earlier.failures else later).model_copy(
        update={
            "behaviour": later.behaviour if later.behaviour is earlier.behaviour else Behaviour.FLAKES,
            "executions": earlier.executions + later.executions,
            "failures": earlier.failures + later.failures,
            "signatures": tuple(sorted({*earlier.signatures, *later.signatures})),
        }
    )


def enough_executions(failing: Trial) -> int:
    """How many passes in a row show that this failure is not there. The rate is Wilson's lower bound."""
    count, failures = failing.executions, failing.failures
    spread = _Z * math.sqrt(failures * (count - failures) / count + _Z**2 / 4)
    rate = (failures + _Z**2 / 2 - spread) / (count + _Z**2)
    return min(_MOST_EXECUTIONS, math.ceil(math.log(_MISS_CHANCE) / math.log(1 - rate)))


def affordable(results: Iterable[Result], budget_s: float, *, least: int, most: int) -> int:
    """How often these tests can be executed in the time."""
    once_s = sum(result.duration_s for result in results)
    return most if once_s * most <= budget_s else max(least, int(budget_s / once_s))
