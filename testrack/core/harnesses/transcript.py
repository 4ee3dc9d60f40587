"""What one process of a framework's program has done so far: its tests, and the stretches outside them."""

import sys
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from testrack.core.frameworks.framework import (
    Account,
    Case,
    Ended,
    Entered,
    Event,
    Fault,
    Muddled,
    Parser,
    Started,
)
from testrack.core.harnesses.output import OutputScanner
from testrack.core.log import CappedLog, with_evidence
from testrack.core.wire.events import Attempt, Trouble

_START_UP = Entered("during start-up, or without its framework's usual output", guards="")


@dataclass(slots=True, eq=False)
class Stretch:
    """The output of one test, or of one place outside the tests."""

    scanner: OutputScanner
    log: CappedLog = field(default_factory=CappedLog)
    started: float = field(default_factory=time.monotonic)
    test: str | None = None
    """None outside the tests, and for a test that was not asked for."""
    name: str = ""
    """The framework's name for the test."""
    result: Ended | None = None
    ended: float = 0
    is_whole: bool = True
    """The test's start was seen, so this is its own output and all of it."""
    steps: range | None = None
    """The transcript's steps that the test took, if its start was seen. Without its end, they have none."""

    @property
    def has_failed(self) -> bool:
        return self.result is not None and self.result.outcome.is_failure

    def write(self, data: bytes) -> None:
        self.log.write(data)
        self.scanner.feed(data)

    def attempt(self) -> Attempt:
        assert self.test is not None and self.result
        _, outcome, message, duration_s, metrics, earlier = self.result
        log = earlier + self.log.value()
        if outcome.is_failure and not message:  # Failures are told apart by their messages.
            message = with_evidence("The test failed.", log)
        return Attempt(
            test=self.test,
            outcome=outcome,
            message=message,
            duration_s=self.ended - self.started if duration_s is None else duration_s,
            metrics=dict(metrics),
            log=log,
        )


class Transcript:
    """`feed` it all output, then `close` it."""

    def __init__(
        self, parser: Parser, tests: Mapping[str, Case], new_scanner: Callable[[], OutputScanner]
    ) -> None:
        self.tests = tests
        self.steps = 0
        """Grows whenever the process earns a new deadline."""
        self.where = _START_UP
        self.open: Stretch | None = None
        self.last: Stretch | None = None
        """The test that started last."""
        self.ended: list[Stretch] = []
        """The tests that were asked for and have a result."""
        self.held: deque[Stretch] = deque()
        """Those of them that the caller has yet to take."""
        self.account: Account | None = None
        self.is_muddled = False
        """The tests' own output may have passed for the framework's."""
        self.was_muddled = False
        """That holds of the markers even where a report has settled the results."""
        self.went_silent = False
        """The program got to its end, but its output stopped in a test, which may have redirected it."""
        self.troubles: list[Trouble] = []
        self._parser, self._new_scanner = parser, new_scanner
        self._tests = {(case.name, case.nth): test for test, case in tests.items()}
        self._namesakes = {case.name: case.namesakes for case in tests.values()}
        self._strangers: list[Ended] = []
        """The account's results for tests that were not asked for, namesakes aside."""
        self._starts = Counter[str]()
        self._stretches: dict[str, Stretch] = {}
        self._outside = Stretch(new_scanner())
        self._is_one_stretch = False

    @property
    def outside_log(self) -> bytes:
        return self._outside.log.value()

    @property
    def stretches(self) -> Collection[Stretch]:
        """Of the tests that were asked for."""
        return self._stretches.values()

    def feed(self, data: bytes) -> None:
        self._take(self._parser.feed(data))

    def take_settled(self, before: float) -> Iterator[Stretch]:
        """The tests that ended before that time, and that the program has since left behind."""
        if self.is_muddled:
            return
        has_moved_on = self.where.guards is not None
        while self.held and self.held[0].ended < before and (has_moved_on or self.held[0] is not self.last):
            yield self.held.popleft()

    def close(self, report: bytes, status: int | None) -> None:
        self._is_one_stretch = not self.steps and len(self._tests) == 1
        self._take(self._parser.finish(report, status))
        if self.account:
            self.went_silent = self.open is not None
            self._settle(self.account)

    def abandon(self) -> None:
        """In place of `close`, for a process that is left before its end. Its faults so far still count."""
        self._take(event for event in self._parser.finish(b"", None) if isinstance(event, Fault))
        self.troubles += self.offences()
        if self.is_muddled:
            self.give_back([each for each in self.held if not each.has_failed])

    def blame_only_test(self) -> None:
        """The process ended without a sign of where it was."""
        ((name, nth),) = self._tests
        self._starts[name] = nth
        self._start(name)

    def give_back(self, stretches: Iterable[Stretch]) -> dict[str, Case]:
        """Their results are not to be trusted."""
        tests = {}
        for stretch in stretches:
            self.held.remove(stretch)
            stretch.result = None
            tests[str(stretch.test)] = self.tests[str(stretch.test)]
        return tests

    def forget_after(self, stretch: Stretch) -> None:
        self.give_back([*self.held][self.held.index(stretch) + 1 :])

    def untaken(self) -> dict[str, Case]:
        """The tests without a result."""
        done = {stretch.test for stretch in self._stretches.values() if stretch.result}
        return {test: case for test, case in self.tests.items() if test not in done}

    def out_of_reach(self) -> list[str]:
        """After an end outside the tests: those that a new process would not get to either."""
        return self._guarded() or ([] if self.ended else [*self.tests])

    def suspect(self) -> str | None:
        """After an early end: the test that should bring about the same end by itself."""
        return next(iter(self._guarded()), self.last.test if self.last else None)

    def died_like(self, other: "Transcript") -> bool:
        return self.account is None and self.where.place == other.where.place

    def _guarded(self) -> list[str]:
        start = self.where.guards
        return [
            test for test, case in self.untaken().items() if start is not None and case.name.startswith(start)
        ]

    def failures_of_strangers(self) -> Iterator[Trouble]:
        """An address can select other tests too, which have their own turn."""
        is_exact = not (self.is_muddled or any(case.address for case in self.tests.values()))
        for name, outcome, message, *_ in self._strangers if is_exact else ():
            if outcome.is_failure:
                cause = "the program ran it without being asked to; does its `main` set a filter or a repeat?"
                yield Trouble(blame="suite", message=f"{name} failed, and {cause}\n{message}")

    def offences(self) -> list[Trouble]:
        """In the place where the process ended."""
        log = self.outside_log
        if not (log and (offences := self._outside.scanner.offences())):
            return []
        message = "\n".join([*offences, f"It was printed {self.where.place}."])
        return [Trouble(blame="suite", message=message, log=log)]

    def _take(self, events: Iterable[Event]) -> None:
        for event in events:
            match event:
                case bytes():
                    (self.open or self._outside).write(event)
                case Started():
                    self._start(event.name)
                case Ended():
                    self._end(event)
                case Entered():
                    self._move(event)
                case Fault():
                    self.troubles.append(Trouble(blame="suite", message=event.message, log=event.log))
                case Muddled():
                    self.is_muddled = self.was_muddled = True
                case Account():
                    self.is_muddled &= event.is_from_output
                    self.account = event

    def _move(self, where: Entered) -> None:
        self.steps += 1
        if not self._is_one_stretch and self._outside.log.size:
            self.troubles += self.offences()
            self._outside = Stretch(self._new_scanner())
        self.where = where

    def _start(self, name: str) -> None:
        self._move(Entered(f"in {name}"))
        self.open = self.last = self._stretch(self._tests.get((name, self._starts[name])), name)
        self.open.steps = self.open.steps or range(self.steps, sys.maxsize)
        self._starts[name] += 1

    def _stretch(self, test: str | None, name: str) -> Stretch:
        stretch = Stretch(self._new_scanner())
        if self._is_one_stretch and test is not None:  # All that the process printed is its only test's.
            stretch, self._outside = self._outside, stretch
            stretch.steps = range(sys.maxsize)
        stretch.test, stretch.name = test, name
        if test is not None:
            self._stretches[test] = stretch
        return stretch

    def _end(self, result: Ended) -> None:
        stretch = self.last
        assert stretch and stretch.steps
        stretch.steps = range(stretch.steps.start, self.steps + 1)
        if not self.open:  # The first result was the test's own imitation.
            stretch.write(self.outside_log)
            self._outside = Stretch(self._new_scanner())
        elif stretch.test is not None:
            self.held.append(stretch)
            self.ended.append(stretch)
        stretch.result, stretch.ended, self.open = result, time.monotonic(), None

    def _settle(self, account: Account) -> None:
        taken = {test: each.result for test, each in self._stretches.items() if each.result}
        for stretch in self.held:
            del taken[str(stretch.test)]
            stretch.result = None
        self.held.clear()
        self.open = None
        uses = Counter[str]()
        for result in account.results:
            nth = uses[result.name]
            uses[result.name] += 1
            if (test := self._tests.get((result.name, nth))) is None:
                if nth >= self._namesakes.get(result.name, 0):
                    self._strangers.append(result)
            elif test not in taken:
                self.held.append(self._settled(test, result))
            elif taken.pop(test).outcome is not result.outcome:
                self._retract(test, f"its framework's report says {result.outcome}: {result.message}")
        for test, result in taken.items():
            self._retract(test, f"its framework's report does not say {result.outcome}, or anything else.")

    def _settled(self, test: str, result: Ended) -> Stretch:
        if not (stretch := self._stretches.get(test)):
            stretch = self._stretch(test, result.name)
            stretch.is_whole = self._is_one_stretch
        stretch.result, stretch.ended = result, stretch.ended or time.monotonic()
        return stretch

    def _retract(self, test: str, reason: str) -> None:
        message = f"The result of {test} was read from output that imitates the framework's; {reason}"
        self.troubles.append(Trouble(blame="suite", message=message))
