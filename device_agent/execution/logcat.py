"""The lines of Android's log that belong to a test: those of its process, from the time it ran."""

import re
import time
from functools import cached_property

from device_agent.adb.errors import CommandError, DisconnectedError
from device_agent.execution.runner import Target
from jobs.harnesses.output import OutputScanner, with_problems
from jobs.log import CappedLog
from jobs.outcomes import Outcome
from jobs.spec.job import Suite
from jobs.wire.events import Attempt

FAILURES_WITH_LOGCAT = 100
_SLACK_S = 0.1
_LINE = re.compile(rb"[\d-]+ [\d:.]+ +\d+ +\d+ [A-Z] .*?:(?: |$)(?P<message>.*)")


def is_android(target: Target) -> bool:
    return target.facts.platform.startswith("android")


def with_section(attempt: Attempt, title: str, text: bytes) -> Attempt:
    """Append to the attempt's log."""
    if not text:
        return attempt
    section = CappedLog()
    section.write(text)
    return attempt.model_copy(update={"log": attempt.log + f"\n--- {title} ---\n".encode() + section.value()})


class Logcat:
    """Judges the output of one suite's tests, and adds their logcat.

    A reading costs a round trip, which is more than most gtest cases take. So it is made for commands, for
    suites whose rules apply to logcat, and otherwise only for the first failures.
    """

    def __init__(self, target: Target, suite: Suite) -> None:
        self._target = target
        self._suite = suite
        self._failures = 0
        self._last_read = time.monotonic()

    def scanner(self) -> OutputScanner:
        return OutputScanner(self._suite, has_logcat=is_android(self._target))

    def judge(self, scanner: OutputScanner, attempt: Attempt, pid: int | None) -> Attempt:
        """`scanner.judge` for a test that has just ended, with its lines added to its log."""
        if not scanner.reads_logcat:
            attempt = scanner.judge(attempt)
            self._failures += attempt.outcome.is_failure
            early_failure = attempt.outcome.is_failure and self._failures <= FAILURES_WITH_LOGCAT
            if not (is_android(self._target) and (self._suite.command or early_failure)):
                return attempt
        # A test with a process to itself owns all of its lines; the time only rules out a reused id.
        alone = self._suite.command or scanner.reads_logcat
        started = self._last_read if alone else time.monotonic() - attempt.duration_s - _SLACK_S
        try:
            lines = self._read(pid, started) if pid else []
        except (CommandError, DisconnectedError) as error:
            if not (scanner.reads_logcat and attempt.outcome is Outcome.PASSED):
                return attempt
            if isinstance(error, DisconnectedError):
                raise
            return with_problems(attempt, [f"The output cannot be checked: {error}"])
        if scanner.reads_logcat:
            attempt = scanner.judge(attempt, b"".join(line["message"] + b"\n" for line in lines))
        return with_section(attempt, "logcat", b"".join(line[0] + b"\n" for line in lines))

    @cached_property
    def _clock_offset_s(self) -> float:
        """The device's clock may be set to anything. Ours is read last, so that a span errs early."""
        return float(self._target.link.run("echo $EPOCHREALTIME").stdout) - time.monotonic()

    def _read(self, pid: int, started: float) -> list[re.Match[bytes]]:
        self._last_read = time.monotonic()
        since = started + self._clock_offset_s
        dump = self._target.link.run(f"logcat -d -v threadtime -T {since:.3f} --pid={pid}")
        if dump.status:
            raise CommandError(f"logcat failed: {dump.error_text[:300]}")
        return list(filter(None, map(_LINE.match, dump.stdout.splitlines())))
