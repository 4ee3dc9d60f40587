"""One test's result, as the API and `results.json` give it."""

import re
from typing import Annotated, NamedTuple

from testrack.core.outcomes import Cause, Execution, Outcome, Verdict
from testrack.core.record import Record, stored_as
from testrack.core.vulkan.use import GpuUse


class LogRange(NamedTuple):
    """A stretch of the run's log file."""

    offset: int
    size: int


class RecordedAttempt(Execution):
    device: str
    log_range: LogRange | None = None
    log: str | None = None
    """The log's path in a results folder."""


class Judgement(Record):
    """What all the attempts of one test add up to."""

    outcome: Outcome
    verdict: Verdict | None = None
    message: str = ""
    note: str = ""
    """Why the verdict is what it is."""
    cause: Cause | None = None
    signature: str | None = None
    """Equal for failures that reports show as having one cause."""
    polluters: tuple[str, ...] = ()
    """The earlier tests that together make this one fail."""
    polluter: Annotated[str | None, stored_as("spoiler")] = None
    """The last few of them, for display."""
    passes_on: str | None = None
    """For a failure: another driver, or GPU, on which the test passed in the same run."""
    failure_rate: float | None = None
    duration_s: float = 0
    metrics: dict[str, float] = {}
    gpu_use: GpuUse | None = None
    """That of the attempt which gave the outcome."""
    attempts: tuple[RecordedAttempt, ...] = ()

    @property
    def category(self) -> str:
        """What the totals count it as: `passed`, `skipped` or its verdict."""
        return (self.verdict or self.outcome).value

    @property
    def is_counted(self) -> bool:
        """A command's cases are counted in its place, unless it has a fault of its own."""
        return not (self.attempts and all(attempt.sums_up for attempt in self.attempts))


class Result(Judgement):
    id: int
    suite: str
    group: str
    """What tells this pass over the suite from the others: a driver, GPU, device or platform; or nothing."""
    test: str
    case_of: str | None = None
    device: str
    platform: str
    gpu: str
    driver: str
    driver_version: str
    os_build: str
    binary_sha256: str | None = None

    @property
    def tests_to_rerun(self) -> list[str]:
        """The listed test that gave this result, and the earlier ones that make it fail."""
        return [self.case_of or self.test, *(self.polluters or _named_in(self.polluter))]


def _named_in(polluter: str | None) -> list[str]:
    """The first release stored only this text. Where it leaves names out, any test may be needed."""
    if not polluter:
        return []
    return ["*"] if re.search(r" and \d+ earlier$", polluter) else re.split(r", (?![^\[]*\])", polluter)


class ResultPage(Record):
    results: tuple[Result, ...]
    next: int | None
    """Pass as `after` for the next page."""
