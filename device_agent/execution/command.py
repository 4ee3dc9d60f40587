"""Suites of kind `command`: one process for each test."""

import time
from collections.abc import Generator, Sequence

from device_agent.adb.errors import DisconnectedError
from device_agent.execution.evidence import explain
from device_agent.execution.logcat import Logcat
from device_agent.execution.outputs import absent_outputs, clear_outputs, pull_outputs
from device_agent.execution.process import Process, start
from device_agent.execution.runner import Target, cut_off
from jobs.causes import signal_name
from jobs.harnesses.cases import ReportError, junit_cases, table_cases, with_cases
from jobs.harnesses.output import CASE_LIMIT, with_problems
from jobs.log import CappedLog, with_evidence
from jobs.outcomes import Cause, Outcome
from jobs.spec.job import Comparison, Suite
from jobs.spec.matrix import variants
from jobs.spec.patterns import passes_filter
from jobs.wire.events import Attempt, Listed, Trouble
from jobs.wire.work import SuiteWork

_SOME_CASE_FAILED_STATUS = 1
"""Test programs exit with this when a case fails, so it is no failure of its own if one did."""


class CommandRunner:
    def __init__(self, target: Target, work: SuiteWork) -> None:
        self._target = target
        self._work = work
        self._variants = variants(work.name, work.suite)

    def list_tests(self) -> Listed:
        wanted = (name for name in self._variants if passes_filter(name, self._work.suite.filter))
        return Listed(tests=tuple(wanted))

    def run(self, tests: Sequence[str]) -> Generator[Attempt | Trouble, None, None]:
        for test in tests:
            if not self._target.may_continue():
                return
            suite = self._variants[test]
            clear_outputs(self._target, suite)
            log = CappedLog()
            try:
                attempts = self._run_one(test, suite, log)
            except DisconnectedError as error:
                yield cut_off(test, error, log.value())
                raise
            yield from attempts

    def predecessors(self, test: str) -> Sequence[str]:
        return ()

    def _run_one(self, test: str, suite: Suite, log: CappedLog) -> list[Attempt]:
        """The attempts of the command's cases, and then its own."""
        logcat = Logcat(self._target, suite)
        scanner = logcat.scanner()
        argv = (*suite.command, *suite.args)
        started = time.monotonic()
        with start(self._target, argv, suite.env, timeout_s=suite.timeout) as process:
            for data in process.output():
                log.write(data)
                scanner.feed(data)
        attempt = _ending(test, suite, process, log.value(), time.monotonic() - started)
        attempt = logcat.judge(scanner, attempt, process.pid)
        attempt, cases = self._check_files(suite, pull_outputs(self._target, suite, attempt))
        if suite.cases:
            cases = cases or table_cases(test, scanner.rows)
            attempt = with_cases(attempt, cases)
            if process.status == _SOME_CASE_FAILED_STATUS and attempt.cause is not Cause.FAILED_CASES:
                attempt = with_problems(attempt, [with_evidence(_exit_status(process), log.value())])
        if attempt.outcome.is_failure:
            attempt = explain(self._target, attempt, status=process.status, pid=process.pid, program=argv[0])
        return [*cases[:CASE_LIMIT], _with_absent_metrics(suite, attempt, cases)]

    def _check_files(self, suite: Suite, attempt: Attempt) -> tuple[Attempt, list[Attempt]]:
        problems, cases = [], []
        if suite.cases and (digest := attempt.files.get(suite.cases.junit or "")):
            try:
                cases = junit_cases(attempt.test, self._target.blobs.read(digest))
            except ReportError as error:
                problems.append(f"{suite.cases.junit} cannot be read: {error}.")
        if attempt.outcome is Outcome.PASSED:
            differences = (self._compare(attempt, check) for check in suite.compare)
            problems += absent_outputs(self._target, suite, attempt) or filter(None, differences)
        return with_problems(attempt, problems), cases

    def _compare(self, attempt: Attempt, check: Comparison) -> str | None:
        from jobs.harnesses.tensors import difference  # numpy is slow to import

        output = attempt.files[check.output]
        references = self._work.references
        if check.golden:
            golden = self._target.bundle.files.get(check.golden)
            expected = golden.sha256 if golden else None
        else:
            expected = output if references is None else references.get(attempt.test, {}).get(check.output)
        if expected is None:
            lack = f"{check.golden} is not a file" if check.golden else f"{check.reference} produced none"
            return f"There is nothing to compare {check.output} with: {lack}."
        return difference(self._target.blobs.read(output), self._target.blobs.read(expected), check)


def _ending(test: str, suite: Suite, process: Process, log: bytes, duration_s: float) -> Attempt:
    if process.status == 0 or (suite.cases and process.status == _SOME_CASE_FAILED_STATUS):
        return Attempt(test=test, outcome=Outcome.PASSED, duration_s=duration_s, log=log)
    return failure(test, process, log, suite.timeout).model_copy(update={"duration_s": duration_s})


def failure(test: str, process: Process, log: bytes, timeout_s: float) -> Attempt:
    """The attempt of a program that ended badly."""
    if process.timed_out:
        outcome, headline = Outcome.TIMEOUT, f"Timed out after {timeout_s:g} s."
    else:
        outcome = Outcome.CRASHED if signal_name(process.status) else Outcome.FAILED
        headline = _exit_status(process)
    return Attempt(test=test, outcome=outcome, message=with_evidence(headline, log), log=log)


def _exit_status(process: Process) -> str:
    return f"Exit status {'unknown' if process.status is None else process.status}."


def _with_absent_metrics(suite: Suite, attempt: Attempt, cases: Sequence[Attempt]) -> Attempt:
    found = {name for reporter in (attempt, *cases) for name in reporter.metrics}
    absent = [name for name in suite.metrics if name not in found]
    if not absent or attempt.outcome is not Outcome.PASSED:
        return attempt
    message = f"No value was printed for the metrics: {', '.join(absent)}."
    return attempt.model_copy(update={"message": message})
