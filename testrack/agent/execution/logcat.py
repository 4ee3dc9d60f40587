"""The lines of Android's log that belong to a test: those of its process, from the time it ran."""

import re
import time
from collections.abc import Mapping
from functools import cached_property

from testrack.agent.errors import CommandError, DisconnectedError
from testrack.agent.execution.collector import Observed, with_section
from testrack.agent.execution.runner import Target
from testrack.core.harnesses.output import with_problems
from testrack.core.job_file.job import OutputRules
from testrack.core.outcomes import Outcome
from testrack.core.wire.events import Attempt

FAILURES_WITH_LOGCAT = 100
_SLACK_S = 0.25
_LINE = re.compile(rb"[\d-]+ [\d:.]+ +\d+ +\d+ [A-Z] .*?:(?: |$)(?P<message>.*)")


def is_android(target: Target) -> bool:
    return target.facts.platform.startswith("android")


class Logcat:
    """A reading costs a round trip, which is more than most tests of a shared process take. So it is made for
    tests that have a process to themselves, and otherwise only for the first failures.
    """

    def __init__(self, target: Target, rules: OutputRules) -> None:
        self._target = target
        self.needs_own_process = is_android(target) and rules.source == "logcat"
        self._failures = 0
        self._process_started = 0.0

    def prepare(self) -> Mapping[str, str]:
        self._process_started = time.monotonic()
        return {}

    def collect(self, attempt: Attempt, observed: Observed) -> Attempt:
        """Where the suite's rules apply to logcat, this also judges the attempt by them."""
        self._failures += attempt.outcome.is_failure
        is_early_failure = attempt.outcome.is_failure and self._failures <= FAILURES_WITH_LOGCAT
        if not (is_android(self._target) and (observed.is_alone or is_early_failure)):
            return attempt
        # A test with a process to itself owns all of its lines; the time only rules out a reused id.
        started = self._process_started if observed.is_alone else observed.started - _SLACK_S
        try:
            lines = self._read(observed.pid, started) if observed.pid else []
        except (CommandError, DisconnectedError) as error:
            if not (self.needs_own_process and attempt.outcome is Outcome.PASSED):
                return attempt
            if isinstance(error, DisconnectedError):
                raise
            return with_problems(attempt, [f"The output cannot be checked: {error}"])
        if self.needs_own_process:
            attempt = observed.scanner.judge(attempt, b"".join(line["message"] + b"\n" for line in lines))
        return with_section(attempt, "logcat", b"".join(line[0] + b"\n" for line in lines))

    @cached_property
    def _clock_offset_s(self) -> float:
        """The device's clock may be set to anything. Ours is read last, so that a span errs early."""
        answer = self._target.link.run("echo $EPOCHREALTIME").text.strip()
        try:
            return float(answer) - time.monotonic()
        except ValueError:
            raise CommandError(f"the device's shell gives the time as {answer[:100]!r}") from None

    def _read(self, pid: int, started: float) -> list[re.Match[bytes]]:
        since = started + self._clock_offset_s
        dump = self._target.link.run(f"logcat -d -v threadtime -T {since:.3f} --pid={pid}")
        if dump.status:
            raise CommandError(f"logcat failed: {dump.error_text[:300]}")
        return list(filter(None, map(_LINE.match, dump.stdout.splitlines())))
