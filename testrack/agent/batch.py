"""Doing a piece of a suite's work: listing its tests, or running a batch and explaining the failures."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice

from testrack.agent.execution.command import CommandRunner
from testrack.agent.execution.ctest import CTestRunner
from testrack.agent.execution.frameworks import FrameworkRunner
from testrack.agent.execution.reruns import Reruns
from testrack.agent.execution.runner import Events, Runner, Target
from testrack.agent.plugin.suite import PytestRunner
from testrack.agent.tracer.judging import requiring_work
from testrack.core.errors import StoppedError
from testrack.core.harnesses.output import with_problems
from testrack.core.outcomes import Cause, Outcome
from testrack.core.wire.events import Attempt, Listed, Trouble
from testrack.core.wire.programs import Commands, CTestPrograms, FrameworkPrograms, PytestPrograms
from testrack.core.wire.work import SuiteWork

_NEVER_RERUN = (Cause.MISSING_LIBRARY, Cause.WRONG_ARCHITECTURE)


def execute(target: Target, work: SuiteWork) -> Iterator[Listed | Attempt | Trouble]:
    """Every planned attempt comes before any rerun. A test's misbehaviour raises nothing."""
    runner = _runner(target, work)
    with suppress(StoppedError):
        if work.tests is None:
            yield runner.list_tests()
            return
        batch = _Batch(target, work, runner)
        yield from batch.run_planned(work.tests)
        yield from batch.explain_failures()


def _runner(target: Target, work: SuiteWork) -> Runner:
    match programs := work.programs:
        case FrameworkPrograms():
            return FrameworkRunner(target, work, programs)
        case CTestPrograms():
            return CTestRunner(target, work, programs)
        case Commands():
            return CommandRunner(target, work, programs)
        case PytestPrograms():
            return PytestRunner(target, work, programs)


class _Batch:
    def __init__(self, target: Target, work: SuiteWork, runner: Runner) -> None:
        self._target = target
        self._work = work
        self._runner = runner
        self._first_files: dict[str, dict[str, str]] = {}
        self._order: dict[str, None] = {}
        """The tests, as they first ran. Any can break a later one, by its process or by the files."""
        self._passed: set[str] = set()
        self._failed: dict[str, str] = {}
        """By failed test or case, the test to rerun."""

    def run_planned(self, tests: Sequence[str]) -> Iterator[Attempt | Trouble]:
        for _ in range(self._work.repeat):
            if not self._target.may_continue():
                return
            with closing(self._run(tests)) as events:
                for event in events:
                    if isinstance(event, Attempt):
                        self._note(event)
                    yield event
                    is_whole = isinstance(event, Attempt) and not event.case_of
                    if self._work.fail_fast and self._failed and is_whole:
                        return

    def explain_failures(self) -> Iterator[Attempt]:
        reruns = Reruns(self._rerun, self._work.retries)
        unexplained = dict.fromkeys(test for name, test in self._failed.items() if name not in self._passed)
        order = list(self._order)
        for test in islice(unexplained, self._work.reruns if self._work.retries else 0):
            yield from reruns.explain(test, order[: order.index(test)])

    def _rerun(self, tests: Sequence[str]) -> Events:
        if not self._target.may_continue():
            raise StoppedError
        return self._run(tests)

    def _run(self, tests: Sequence[str]) -> Events:
        self._target.restore()
        with closing(self._events(tests)) as events:
            for event in events:
                if isinstance(event, Trouble):
                    yield event
                    continue
                attempt = requiring_work(event, self._work.tracing.uses_gpu)
                yield self._compared_with_first(attempt) if self._work.identical else attempt
                if event.cause is Cause.DEVICE_LOST and event.outcome.is_failure:
                    self._target.check()

    def _events(self, tests: Sequence[str]) -> Events:
        if not (capture := self._work.tracing.capture):
            return self._runner.run(tests)
        from testrack.agent.capture.capturing import captured  # numpy is slow to import

        return captured(self._target.tracer(self._work), capture, lambda: self._runner.run(tests))

    def _compared_with_first(self, attempt: Attempt) -> Attempt:
        if attempt.outcome is not Outcome.PASSED:
            return attempt
        first = self._first_files.setdefault(attempt.test, attempt.files)
        differing = sorted({path for path, _ in first.items() ^ attempt.files.items()})
        problems = [f"{path} differs from that of the first repeat." for path in differing]
        return with_problems(attempt, problems)

    def _note(self, attempt: Attempt) -> None:
        self._order.setdefault(attempt.case_of or attempt.test)
        if attempt.outcome is Outcome.PASSED:
            self._passed.add(attempt.test)
        elif attempt.outcome.is_failure and attempt.cause not in _NEVER_RERUN:
            self._failed[attempt.test] = attempt.case_of or attempt.test
