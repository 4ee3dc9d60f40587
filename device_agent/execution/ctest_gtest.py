"""The cases of gtest_discover_tests. CTest gives each a process; here they share one where they can."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from device_agent.errors import DisconnectedError
from device_agent.execution.launcher import Launcher
from device_agent.execution.loop import Loop
from device_agent.execution.runner import Events
from jobs.ctest.listing import CTest
from jobs.frameworks import gtest
from jobs.frameworks.framework import Case
from jobs.harnesses.output import with_problems
from jobs.outcomes import Outcome
from jobs.spec.patterns import passes_filter
from jobs.wire.events import Attempt, Trouble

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


@dataclass
class _Execution:
    attempts: dict[str, Attempt] = field(default_factory=dict)
    troubles: list[Trouble] = field(default_factory=list)

    def has_failed(self, test: str) -> bool:
        return test in self.attempts and self.attempts[test].outcome not in (Outcome.PASSED, Outcome.SKIPPED)


class GtestGroup:
    def __init__(self, launcher: Launcher) -> None:
        self._loop, self._target = Loop(gtest.FRAMEWORK, launcher), launcher.target

    def list(self, gtest_filter: str) -> Sequence[Case] | Trouble:
        """For a cross build. A disabled case is skipped, as CTest disables its test."""
        if isinstance(cases := self._loop.list(), Trouble):
            return cases
        wanted = (case for case in cases if passes_filter(case.name, gtest_filter or "*"))
        return [
            case._replace(skip="It is DISABLED.") if gtest.is_disabled(case.name) else case for case in wanted
        ]

    def run(self, cases: Mapping[str, Case]) -> Events:
        """What goes wrong in a shared process is tried again as CTest would run it, and that counts.

        If it then passes, the failure is put down to sharing only if sharing brings it back every time.
        """
        for name in (name for name, case in cases.items() if case.skip):
            yield Attempt(test=name, outcome=Outcome.SKIPPED, message=cases[name].skip)
        cases = {name: case for name, case in cases.items() if not case.skip}
        is_sharable = len({(case.name, case.nth) for case in cases.values()}) == len(cases) > 1
        shared = _Execution()
        try:
            if is_sharable:
                self._execute(cases, shared)
        except DisconnectedError:
            yield from shared.attempts.values()
            raise
        suspects = [name for name in cases if shared.troubles or not is_sharable or shared.has_failed(name)]
        yield from (attempt for name, attempt in shared.attempts.items() if name not in suspects)
        yield from self._run_alone({name: cases[name] for name in suspects}, cases, shared)

    def _run_alone(
        self, suspects: Mapping[str, Case], cases: Mapping[str, Case], shared: _Execution
    ) -> Events:
        again: list[_Execution] = []

        def is_due_to_sharing(name: str | None) -> bool:
            while len(again) < _CONFIRMATIONS:
                again.append(self._execute(cases, _Execution()))
            return all(each.has_failed(name) if name else each.troubles for each in again)

        has_failure = False
        for name, case in suspects.items():
            alone = _Execution()
            try:
                self._execute({name: case}, alone)
                passes_only_alone = shared.has_failed(name) and not alone.has_failed(name)
                is_flaky = passes_only_alone and not is_due_to_sharing(name)
            except DisconnectedError:
                yield from (shared.attempts[name],) if shared.has_failed(name) else alone.attempts.values()
                raise
            if is_flaky and not self._target.may_continue():
                return  # Those tries were cut short, and the test will run again.
            if is_flaky:
                yield shared.attempts[name]
            elif attempt := alone.attempts.get(name):
                has_failure |= alone.has_failed(name) or bool(alone.troubles)
                yield _with_troubles(attempt, alone.troubles)
        if shared.troubles and not has_failure and not is_due_to_sharing(None):
            yield from shared.troubles

    def _execute(self, cases: Mapping[str, Case], into: _Execution) -> _Execution:
        for event in self._loop.run(cases):
            if isinstance(event, Attempt):
                into.attempts[event.test] = event
            else:
                into.troubles.append(event)
        return into


def _with_troubles(attempt: Attempt, troubles: Sequence[Trouble]) -> Attempt:
    """For CTest, the whole process is the test."""
    news = [each for each in troubles if each.message != attempt.message]
    attempt = attempt.model_copy(update={"log": attempt.log + b"".join(each.log for each in troubles)})
    if troubles and attempt.outcome is Outcome.NOT_RUN:
        attempt = attempt.model_copy(update={"outcome": Outcome.CRASHED})
    return with_problems(attempt, [each.message for each in news])
