"""Suites of kind `gtest`: many tests in a process, and a new process for the rest when one ends early."""

import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager

from device_agent.adb.errors import DisconnectedError
from device_agent.execution.evidence import explain
from device_agent.execution.logcat import Logcat
from device_agent.execution.outputs import clear_outputs, pull_outputs
from device_agent.execution.process import Process, new_scratch, start
from device_agent.execution.runner import Target, cut_off
from jobs.harnesses.gtest import Ran, Reader
from jobs.harnesses.gtest_markers import has_untimed_result
from jobs.harnesses.gtest_selection import filter_flag, listed_tests, process_groups, settings
from jobs.harnesses.gtest_surroundings import ending
from jobs.log import CappedLog
from jobs.outcomes import Cause, Outcome
from jobs.wire.events import Attempt, Listed, Trouble
from jobs.wire.work import Order, SuiteWork

MIN_OUTSIDE_TIMEOUT_S = 10
"""Start-up, set-up, tear-down and exit each get a test's timeout, but no less than this."""


class GtestRunner:
    def __init__(self, target: Target, work: SuiteWork) -> None:
        self._target = target
        self._suite = work.suite
        self._program = f"./{work.suite.gtest}"
        self._outside_timeout_s = max(work.suite.timeout, MIN_OUTSIDE_TIMEOUT_S)
        self._logcat = Logcat(target, work.suite)
        self._processes: dict[str, dict[str, None]] = {}
        """By test, all that the test's last process ran, in order."""

    def list_tests(self) -> Listed | Trouble:
        scratch = new_scratch(self._target)
        flags = ["--gtest_list_tests", f"--gtest_output=json:{scratch}/tests.json"]
        started = time.monotonic()
        with self._start(flags, scratch=scratch, report="cat tests.json") as process:
            log = _capped(process.output())
        if (tests := listed_tests(process.report, self._suite)) is not None:
            return Listed(tests=tests, startup_s=time.monotonic() - started)
        place = f"without listing its tests: {self._suite.gtest} must start, and use gtest 1.8.1 or later"
        return self._explained(ending(process.status, place, log), process)

    def run(self, tests: Sequence[str]) -> Generator[Attempt | Trouble, None, None]:
        # Files and logcat lines bear no test's name, so only a process of its own tells whose they are.
        apart = self._suite.pull or self._logcat.scanner().reads_logcat
        groups = ([test] for test in tests) if apart else process_groups(tests)
        for group in groups:
            unattempted = dict.fromkeys(group)
            while unattempted and self._target.may_continue():
                yield from self._run_process(unattempted)

    def predecessors(self, test: str) -> Sequence[str]:
        order = list(self._processes.get(test, [test]))
        return order[: order.index(test)]

    def _run_process(self, unattempted: dict[str, None]) -> Iterator[Attempt | Trouble]:
        """Strikes off the tests that get an attempt: one at least."""
        ran: dict[str, None] = {}
        clear_outputs(self._target, self._suite)
        try:
            for event in self._events(list(unattempted)):
                if isinstance(event, Attempt):
                    del unattempted[event.test]
                    ran[event.test] = None
                    self._processes[event.test] = ran
                yield event
        except DisconnectedError as error:
            # A test that takes its device down at once can take its own marker with it.
            if len(unattempted) == 1 and not ran:
                yield cut_off(next(iter(unattempted)), error, b"")
            raise

    def _events(self, tests: list[str]) -> Iterator[Attempt | Trouble]:
        reader = Reader(tests, self._logcat.scanner)
        scratch = new_scratch(self._target)
        flags = [filter_flag(tests), "--gtest_color=yes"]
        env = {"TEST_PREMATURE_EXIT_FILE": f"{scratch}/unfinished"}
        held: list[Attempt | Trouble] = []
        try:
            with self._start(flags, env, scratch=scratch, report="[ ! -e unfinished ] || echo 1") as process:
                whole = yield from self._follow(process, reader, len(tests), held)
            held += self._conclude(process, reader) if whole else reader.outside.troubles()
            held = [self._with_files(event) for event in held]
        except DisconnectedError as error:
            yield from (event for event in held if isinstance(event, Trouble) or event.outcome.is_failure)
            if interrupted := reader.interrupt(Outcome.NOT_RUN, ""):
                yield cut_off(interrupted.attempt.test, error, interrupted.attempt.log)
            raise
        yield from held

    def _follow(
        self, process: Process, reader: Reader, left: int, held: list[Attempt | Trouble]
    ) -> Generator[Attempt, None, bool]:
        """Tells whether it read to the end. Attempts that must await the process's end go to `held`."""
        steps = 0
        for data in process.output():
            left_before = left
            for ran in reader.feed(data):
                attempt = self._judged(ran, process, status=None)
                left -= 1
                device_lost = attempt.cause is Cause.DEVICE_LOST
                if not (device_lost or self._suite.pull):
                    yield attempt
                    continue
                held.append(attempt)
                if left:
                    return False
            # If a test ended just as its time ran out, the kill meets the next one, which is not to blame.
            if 0 < left < left_before and (process.timed_out or self._target.order() is Order.YIELD):
                return False
            if reader.steps != steps:
                steps = reader.steps
                process.allow(self._suite.timeout if reader.in_test else self._outside_timeout_s)
        return True

    def _conclude(self, process: Process, reader: Reader) -> Iterator[Attempt | Trouble]:
        if reader.unconfirmed and not self._gets_a_result(reader.unconfirmed):
            reader.distrust_result()
        outcome, headline = Outcome.CRASHED, f"The process ended in this test, with status {process.status}."
        if process.timed_out:
            outcome, headline = Outcome.TIMEOUT, f"Timed out after {self._suite.timeout:g} s."
        if reader.in_test and (ran := reader.interrupt(outcome, headline)):
            yield self._judged(ran, process, process.status)
            yield from reader.outside.troubles()
            return
        for event in reader.finish(process.status, premature=bool(process.report)):
            if isinstance(event, Ran):
                yield self._judged(event, process, status=None)
            else:
                yield self._explained(event, process) if isinstance(event, Trouble) else event

    def _with_files(self, event: Attempt | Trouble) -> Attempt | Trouble:
        return pull_outputs(self._target, self._suite, event) if isinstance(event, Attempt) else event

    def _gets_a_result(self, test: str) -> bool:
        """Ask again, for markers of another form than the one that the test may have imitated."""
        with self._start([filter_flag([test]), "--gtest_print_time=0"]) as process:
            return has_untimed_result(_capped(process.output()), test)

    def _judged(self, ran: Ran, process: Process, status: int | None) -> Attempt:
        attempt = self._logcat.judge(ran.scanner, ran.attempt, process.pid)
        if not attempt.outcome.is_failure:
            return attempt
        return explain(self._target, attempt, status=status, pid=process.pid, program=self._program)

    def _explained(self, trouble: Trouble, process: Process) -> Trouble:
        crash = Attempt(test="", outcome=Outcome.CRASHED, message=trouble.message, log=trouble.log)
        crash = explain(self._target, crash, status=process.status, pid=process.pid, program=self._program)
        return Trouble(blame="suite", message=crash.message, log=crash.log)

    def _start(
        self, flags: list[str], env: Mapping[str, str] = {}, *, scratch: str | None = None, report: str = ":"
    ) -> AbstractContextManager[Process]:
        args, own_env = settings(self._suite)
        argv = [self._program, *args, *flags]
        env, timeout_s = {**own_env, **env}, self._outside_timeout_s
        return start(self._target, argv, env, timeout_s=timeout_s, scratch=scratch, report=report)


def _capped(output: Iterable[bytes]) -> bytes:
    log = CappedLog()
    for data in output:
        log.write(data)
    return log.value()
