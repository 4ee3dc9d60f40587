"""From pytest's reports on one test to its attempt."""

from collections.abc import Sequence

import pytest

from testrack.agent.plugin.device import ProgramError
from testrack.core.outcomes import Outcome
from testrack.core.wire.events import Attempt

_PHASES = {"setup": "In set-up: ", "teardown": "In tear-down: "}


def attempt_of(test: str, reports: Sequence[pytest.TestReport], error: ProgramError | None) -> Attempt:
    """`error` is the program's that ended the test, if one did. The log is the caller's to add."""
    if failures := [report for report in reports if went_wrong(report)]:
        message = "\n".join(_PHASES.get(report.when, "") + _failure(report) for report in failures)
        outcome, cause = (error.outcome, error.cause) if error else (Outcome.FAILED, None)
        return Attempt(test=test, outcome=outcome, cause=cause, message=message)
    # Subtests report as calls too, before the test's own.
    last = {report.when: report for report in reports}
    deciding = last.get("call") or last.get("setup")
    if deciding and deciding.skipped:
        return Attempt(test=test, outcome=Outcome.SKIPPED, message=skip_reason(deciding))
    if "call" in last:
        return Attempt(test=test, outcome=Outcome.PASSED)
    return Attempt(test=test, outcome=Outcome.NOT_RUN, message="pytest did not call the test; check `args`.")


def went_wrong(report: pytest.TestReport) -> bool:
    """A plugin that retries gives a failure another name, but a retry does not erase it."""
    return not (report.passed or report.skipped)


def skip_reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    return f"Failed as expected: {getattr(report, 'wasxfail', '')}".removesuffix(": ")


def _failure(report: pytest.TestReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    return f"{crash.path}:{crash.lineno}: {crash.message}" if crash else report.longreprtext.strip()
