"""The cases of gtest_discover_tests. CTest gives each a process; here they share one where they can."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from testrack.agent.errors import DisconnectedError
from testrack.agent.execution.launcher import Launcher
from testrack.agent.execution.loop import Loop
from testrack.agent.execution.runner import Events
from testrack.core.ctest.listing import CTest
from testrack.core.frameworks import gtest
from testrack.core.frameworks.framework import Case
from testrack.core.harnesses.output import with_problems
from testrack.core.job_file.patterns import passes_filter
from testrack.core.outcomes import Outcome
from testrack.core.wire.events import Attempt, Trouble

HOLD_S = 2
"""Of the tests' own time. What is held back is lost with a cancel."""

_FILTER = re.compile(r"--gtest_filter=([^*?:-]+)")
_DISABLED_TOO = "--gtest_also_run_disabled_tests"
_SKIP_EXPRESSION = r"\[  SKIPPED \]"
_CONFIRMATIONS = 2


def gtest_case(test: CTest) -> Case | None:
    """None unless it is one gtest case, and no property changes what gtest says of it."""
    found = _FILTER.fullmatch(test.command[1]) if test.command[2:3] == (_DISABLED_TOO,) else None
    settings = (*test.command[3:], *test.environment, *test.modifications)
    rules = (test.will_fail, test.pass_expressions, test.fail_expressions, test.skip_status is not None)
    has_rules = any(rules) or set(test.skip_expressions) - {_SKIP_EXPRESSION}
    has_settings = any(re.match("(?i)-*gtest_(?!output|color)", word) for word in settings)
    if not found or has_rules or has_settings or test.sets_up or test.cleans_up:
        return None
    return Case(found[1])


def without_filter(test: CTest) -> CTest:
    return test.model_copy(update={"command": (test.command[0], *test.command[2:])})


def list_cases(launcher: Launcher, gtest_filter: str) -> Sequence[Case] | Trouble:
    """For a cross build. A disabled case is skipped, as CTest disables its test."""
    if isinstance(cases := Loop(gtest.FRAMEWORK, launcher).list(), Trouble):
        return cases
    wanted = (case for case in cases if passes_filter(case.name, gtest_filter or "*"))
    return [
        case._replace(skip="It is DISABLED.") if gtest.is_disabled(case.name) else case for case in wanted
    ]


def run_cases(launcher: Launcher, cases: Mapping[str, Case]) -> Events:
    for name in (name for name, case in cases.items() if case.skip):
        yield Attempt(test=name, outcome=Outcome.SKIPPED, message=cases[name].skip)
    yield from _Group(launcher, {name: case for name, case in cases.items() if not case.skip}).run()


@dataclass
class _Execution:
    attempts: dict[str, Attempt] = field(default_factory=dict)
    troubles: list[Trouble] = field(default_factory=list)

    def add(self, event: Attempt | Trouble) -> None:
        if isinstance(event, Attempt):
            self.attempts[event.test] = event
        else:
            self.troubles.append(event)

    def has_failed(self, test: str) -> bool:
        return test in self.attempts and self.attempts[test].outcome not in (Outcome.PASSED, Outcome.SKIPPED)


class _Group:
    """What goes wrong in the shared process is tried again alone, as CTest would run it, and that counts.

    If it then passes, the fault is put down to sharing only if sharing brings it back every time.
    """

    def __init__(self, launcher: Launcher, cases: Mapping[str, Case]) -> None:
        self._loop, self._target, self._cases = Loop(gtest.FRAMEWORK, launcher), launcher.target, cases
        self._shared = _Execution()
        self._reported: set[str] = set()
        self._is_trouble_explained = False

    def run(self) -> Events:
        if len({(case.name, case.nth) for case in self._cases.values()}) == len(self._cases) > 1:
            yield from self._share()
        for name in self._cases:
            if name not in self._reported or self._shared.troubles:
                yield from self._run_alone(name)
        is_open = self._shared.troubles and not self._is_trouble_explained
        if is_open and not all(each.troubles for each in self._shared_again):
            yield from self._shared.troubles

    def _share(self) -> Events:
        """Passes wait for the process to end well, since for CTest a bad exit is the test's. But not long."""
        held: list[Attempt] = []
        held_s = 0.0
        try:
            for event in self._loop.run(self._cases):
                self._shared.add(event)
                if isinstance(event, Attempt) and not self._shared.has_failed(event.test):
                    held.append(event)
                    held_s += event.duration_s
                if held_s >= HOLD_S and not self._shared.troubles:
                    yield from self._report(held)
                    held, held_s = [], 0
        except DisconnectedError:
            yield from (each for name, each in self._shared.attempts.items() if name not in self._reported)
            raise
        if not self._shared.troubles:
            yield from self._report(held)

    def _report(self, attempts: Sequence[Attempt]) -> Events:
        self._reported.update(attempt.test for attempt in attempts)
        yield from attempts

    def _run_alone(self, name: str) -> Events:
        alone = _Execution()
        try:
            self._execute({name: self._cases[name]}, alone)
            passes_only_alone = self._shared.has_failed(name) and not alone.has_failed(name)
            is_flaky = passes_only_alone and not all(each.has_failed(name) for each in self._shared_again)
        except DisconnectedError:
            if name not in self._reported:
                telling = self._shared if self._shared.has_failed(name) else alone
                yield from filter(None, [telling.attempts.get(name)])
            raise
        if name not in alone.attempts or (is_flaky and not self._target.may_continue()):
            return  # It was cut short, and will run again.
        self._is_trouble_explained |= bool(alone.troubles)
        attempt = _with_troubles(alone.attempts[name], alone.troubles)
        if name not in self._reported:
            yield self._shared.attempts[name] if is_flaky and not alone.troubles else attempt
        elif attempt.outcome.is_failure:
            yield Trouble(blame="suite", message=f"{name} fails alone: {attempt.message}", log=attempt.log)

    @cached_property
    def _shared_again(self) -> list[_Execution]:
        return [self._execute(self._cases, _Execution()) for _ in range(_CONFIRMATIONS)]

    def _execute(self, cases: Mapping[str, Case], into: _Execution) -> _Execution:
        for event in self._loop.run(cases):
            into.add(event)
        return into


def _with_troubles(attempt: Attempt, troubles: Sequence[Trouble]) -> Attempt:
    """For CTest, the whole process is the test."""
    news = [each for each in troubles if each.message != attempt.message]
    attempt = attempt.model_copy(update={"log": attempt.log + b"".join(each.log for each in troubles)})
    if troubles and attempt.outcome is Outcome.NOT_RUN:
        attempt = attempt.model_copy(update={"outcome": Outcome.CRASHED})
    return with_problems(attempt, [each.message for each in news])
