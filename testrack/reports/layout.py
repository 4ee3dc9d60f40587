"""Where logs and pulled files lie in a results folder."""

from testrack.messages.results import RecordedAttempt, Result
from testrack.messages.runs import BuildReport


def build_log(build: BuildReport) -> str:
    return f"logs/build-{build.name}.log"


def problem_log(index: int) -> str:
    return f"logs/problem-{index + 1}.log"


def pulled_file(attempt: RecordedAttempt, name: str) -> str:
    assert attempt.log
    return f"files/{attempt.log.removeprefix('logs/').removesuffix('.log')}/{name}"


def telling_attempt(result: Result) -> RecordedAttempt | None:
    """The attempt that the result's message comes from."""
    return next((attempt for attempt in result.attempts if attempt.outcome is result.outcome), None)
