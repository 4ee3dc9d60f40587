"""Turns the output of one gtest process into attempts.

gtest's markers follow a grammar: a rule that announces N tests of a group (gtest's "test suite"), N pairs of
RUN and a result, and another rule. A marker out of its place is ordinary output, and a result counts only
once the next marker follows.
"""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from jobs.harnesses import gtest_surroundings as surroundings
from jobs.harnesses.gtest_markers import FAILED, OK, RULE, RUN, SKIPPED, Marker, Splitter
from jobs.harnesses.gtest_messages import failure_text, skip_reason
from jobs.harnesses.gtest_surroundings import GLOBAL_SET_UP, GLOBAL_TEAR_DOWN, set_up_of, tear_down_of
from jobs.harnesses.output import OutputScanner
from jobs.log import CappedLog, last_lines, with_evidence
from jobs.outcomes import Outcome
from jobs.wire.events import Attempt, Trouble

_OUTCOMES = {OK: Outcome.PASSED, FAILED: Outcome.FAILED, SKIPPED: Outcome.SKIPPED}
_AFTER_NAME = re.compile(r"(?:, where .*?)?(?: \((\d{1,15}) ms\))?")
_GROUP_HEADER = re.compile(r"(\d{1,9}) tests? from (.*?)(?:, where TypeParam = .*)?(?<! ms total\))")


class Ran(NamedTuple):
    """The attempt of a test that started, and the scanner that has seen its output and has yet to judge."""

    attempt: Attempt
    scanner: OutputScanner


@dataclass(slots=True)
class _Test:
    name: str
    wanted: bool
    scanner: OutputScanner
    started: float = field(default_factory=time.monotonic)
    log: CappedLog = field(default_factory=CappedLog)
    result: Marker | None = None
    duration_s: float = 0

    def write(self, data: bytes) -> None:
        self.log.write(data)
        self.scanner.feed(data)


class Reader:
    """`feed` it all output, then call `finish`. A test left without an attempt needs a new process."""

    def __init__(self, tests: Sequence[str], new_scanner: Callable[[], OutputScanner]) -> None:
        self.steps = 0
        """Grows whenever the process earns a new deadline."""
        self.outside = surroundings.Surroundings(new_scanner)
        self._unstarted = dict.fromkeys(tests)
        self._asked = Counter(test.partition(".")[0] for test in self._unstarted)
        self._new_scanner = new_scanner
        self._splitter = Splitter()
        self._test: _Test | None = None
        self._group = ""
        self._left_in_group = 0
        self._strangers_in_group = 0
        """Tests that the filter selects by accident."""
        self._any_failed = False

    @property
    def in_test(self) -> bool:
        """Whether a test would be to blame if the process ended now."""
        return bool(self._test and self._test.wanted and (self._left_in_group or not self._test.result))

    @property
    def unconfirmed(self) -> str | None:
        """A group's last test, which has a result. Either its group is being torn down, or it is lying."""
        return self._test.name if self._test and self._test.wanted and not self.in_test else None

    def feed(self, data: bytes) -> Iterator[Ran]:
        for item in self._splitter.feed(data):
            if not isinstance(item, Marker):
                self._write(item)
            elif self._is_next(item):
                ended = self._close_test()
                self._step(item)
                yield from ended
            elif not self._takes_as_result(item):
                self._write(item.line)

    def distrust_result(self) -> None:
        """The open test printed its result itself."""
        if (test := self._test) and test.result:
            test.write(test.result.line + self.outside.take())
            test.result = None

    def interrupt(self, outcome: Outcome, headline: str) -> Ran | None:
        """End the open test, which did not end by itself."""
        self._write(self._splitter.flush())
        self.distrust_result()
        test, self._test = self._test, None
        if not test or not test.wanted:
            return None
        log, duration_s = test.log.value(), time.monotonic() - test.started
        message = with_evidence(headline, log)
        attempt = Attempt(test=test.name, outcome=outcome, message=message, duration_s=duration_s, log=log)
        return Ran(attempt, test.scanner)

    def finish(self, status: int | None, *, premature: bool) -> Iterator[Ran | Trouble | Attempt]:
        """When not `in_test`. `status` is None after a timeout; `premature` is gtest's own report."""
        self._write(self._splitter.flush())
        yield from self._close_test()
        place = self.outside.place
        ending = surroundings.ending(status, place, self.outside.move_to(place))
        ended_well = False
        if place == GLOBAL_TEAR_DOWN:
            left = [self._passed_over(test) for test in self._unstarted]
            failed = self._any_failed or any(attempt.outcome.is_failure for attempt in left)
            explained_statuses = (int(failed), 1) if self.outside.unblamed else (int(failed),)
            ended_well = status in explained_statuses and not premature
        else:
            unreached = self._out_of_reach(place)
            left = [Attempt(test=test, outcome=Outcome.NOT_RUN, message=ending.message) for test in unreached]
        if not ended_well:
            self.outside.offences.pop(place, None)  # The ending quotes the same output.
            yield ending
        yield from left
        if status == 0:  # gtest saw no assertion fail, so the text only looked like one.
            self.outside.unblamed.clear()
        yield from self.outside.troubles()

    def _write(self, data: bytes) -> None:
        (self._test if self._test and not self._test.result else self.outside).write(data)

    def _is_next(self, marker: Marker) -> bool:
        if (self._test and not self._test.result) or self.outside.place == GLOBAL_TEAR_DOWN:
            return False
        if self._left_in_group:
            return marker.tag == RUN and (marker.text in self._unstarted or self._strangers_in_group > 0)
        return marker.tag == RULE

    def _takes_as_result(self, marker: Marker) -> bool:
        """The open test's last result wins."""
        test = self._test
        if not test or marker.tag not in _OUTCOMES or not marker.text.startswith(test.name):
            return False
        if not (rest := _AFTER_NAME.fullmatch(marker.text, len(test.name))):
            return False
        self.distrust_result()
        test.result, test.duration_s = marker, int(rest[1] or 0) / 1000
        if not self._left_in_group and self.outside.place != tear_down_of(self._group):
            self.outside.move_to(tear_down_of(self._group))
            self.steps += 1
        return True

    def _step(self, marker: Marker) -> None:
        self.steps += 1
        if marker.tag == RUN:
            wanted = marker.text in self._unstarted
            self._unstarted.pop(marker.text, None)
            self._test = _Test(marker.text, wanted, self._new_scanner())
            self._left_in_group -= 1
            self._strangers_in_group -= not wanted
            self.outside.move_to(f"in {marker.text}")
        elif header := _GROUP_HEADER.fullmatch(marker.text):
            self._group, self._left_in_group = header[2], int(header[1])
            self._strangers_in_group = self._left_in_group - self._asked[self._group]
            self.outside.move_to(set_up_of(self._group))
        elif marker.text.startswith("Global test environment"):
            self.outside.move_to(GLOBAL_SET_UP if "set-up" in marker.text else GLOBAL_TEAR_DOWN)

    def _close_test(self) -> list[Ran]:
        test, self._test = self._test, None
        if not test or not test.result:
            return []
        outcome, log, message = _OUTCOMES[test.result.tag], test.log.value(), ""
        overruled = None
        if outcome is Outcome.FAILED:
            message = failure_text(log) or last_lines(log)
        else:
            overruled = self.outside.overrule(test.name, self._group, outcome)
            message = (skip_reason(log) or "") if outcome is Outcome.SKIPPED else ""
        attempt = overruled or Attempt(
            test=test.name, outcome=outcome, message=message, duration_s=test.duration_s, log=log
        )
        self._any_failed |= attempt.outcome.is_failure
        return [Ran(attempt, test.scanner)] if test.wanted else []

    def _passed_over(self, test: str) -> Attempt:
        message = "The program did not run this test when asked to."
        absent = Attempt(test=test, outcome=Outcome.NOT_RUN, message=message)
        return self.outside.overrule(test, "", Outcome.NOT_RUN) or absent

    def _out_of_reach(self, place: str) -> list[str]:
        """The tests that a new process would not get to either."""
        group = [test for test in self._unstarted if test.startswith(f"{self._group}.")]
        if group and place == set_up_of(self._group):
            return group
        return list(self._unstarted) if len(self._unstarted) == self._asked.total() else []
