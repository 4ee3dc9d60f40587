"""Suites of kind `command`: one process for each test."""

from collections.abc import Callable, Sequence

from testrack.agent.errors import DisconnectedError
from testrack.agent.execution.collector import Observed
from testrack.agent.execution.launcher import Launcher
from testrack.agent.execution.process import Process
from testrack.agent.execution.runner import Events, Target, cut_off
from testrack.core.causes import signal_name
from testrack.core.harnesses.cases import named_after, with_cases
from testrack.core.harnesses.junit import ReportError, read_junit
from testrack.core.harnesses.output import CASE_LIMIT, with_problems
from testrack.core.job_file.job import TensorCheck
from testrack.core.job_file.patterns import passes_filter
from testrack.core.log import CappedLog, last_lines, with_evidence
from testrack.core.outcomes import Cause, Outcome
from testrack.core.wire.events import Attempt, Listed
from testrack.core.wire.programs import Command, Commands
from testrack.core.wire.work import SuiteWork

_SOME_CASE_FAILED_STATUS = 1
"""Test programs exit with this when a case fails, so it is no failure of its own if one did."""


class WholeRun:
    """A test that is a process, from its start to its end."""

    def __init__(self, test: str, launcher: Launcher) -> None:
        self.test, self.launcher = test, launcher
        self.scanner = launcher.scanner()
        self.log = CappedLog()

    def execute(self, listener: Callable[[bytes], object] = len) -> Process:
        self.launcher.target.announce(self.test)
        with self.launcher.start(self.launcher.settings, self.launcher.invocation.timeout_s) as process:
            for data in process.output():
                self.log.write(data)
                self.scanner.feed(data)
                listener(data)
        return process

    def collect(self, process: Process, outcome: Outcome, message: str = "") -> Attempt:
        log, duration_s = self.log.value(), process.duration_s
        attempt = Attempt(test=self.test, outcome=outcome, message=message, duration_s=duration_s, log=log)
        return self.launcher.collect(
            attempt, Observed(self.scanner, process.pid, process.started, is_alone=True)
        )

    def conclude(self, attempt: Attempt, process: Process) -> Attempt:
        return self.launcher.conclude(attempt, process, process.watch.trace(), ended_it=True)


class CommandRunner:
    def __init__(self, target: Target, work: SuiteWork, commands: Commands) -> None:
        self._target, self._work, self._commands = target, work, commands.tests

    def list_tests(self) -> Listed:
        return Listed(tests=tuple(name for name in self._commands if passes_filter(name, self._work.filter)))

    def run(self, tests: Sequence[str]) -> Events:
        for test in tests:
            if not self._target.may_continue():
                return
            command = self._commands[test]
            junit = [command.cases.junit] if command.cases and command.cases.junit else []
            checked = (*(check.output for check in command.compare), *junit)
            launcher = Launcher(
                self._target,
                command.program,
                command.invocation,
                self._target.tracer(self._work),
                cases=command.cases,
                checked_files=checked,
            )
            run = WholeRun(test, launcher)
            try:
                attempts = self._attempts(run, command)
            except DisconnectedError as error:
                yield cut_off(test, error, run.log.value())
                raise
            yield from attempts

    def _attempts(self, run: WholeRun, command: Command) -> list[Attempt]:
        """Those of the command's cases, and then its own."""
        process = run.execute()
        attempt = run.collect(process, *_ending(command, process, run.log.value()))
        attempt, cases = self._check_files(run, command, attempt)
        if command.cases:
            cases = named_after(run.test, cases or run.scanner.rows)
            attempt = with_cases(attempt, cases)
            has_failed_cases = attempt.cause is Cause.FAILED_CASES
            if process.status == _SOME_CASE_FAILED_STATUS != command.skip_status and not has_failed_cases:
                attempt = with_problems(attempt, [with_evidence(exit_status(process), run.log.value())])
        attempt = run.conclude(attempt, process)
        return [*cases[:CASE_LIMIT], _with_absent_metrics(command, attempt, cases)]

    def _check_files(
        self, run: WholeRun, command: Command, attempt: Attempt
    ) -> tuple[Attempt, list[Attempt]]:
        problems, cases = [], []
        if command.cases and (digest := attempt.files.get(command.cases.junit or "")):
            try:
                cases = read_junit(self._target.blobs.read(digest))
            except ReportError as error:
                problems.append(f"{command.cases.junit} cannot be read: {error}.")
        if attempt.outcome is Outcome.PASSED:
            differences = (self._compare(attempt, check) for check in command.compare)
            problems += run.launcher.outputs.absent(attempt) or filter(None, differences)
        return with_problems(attempt, problems), cases

    def _compare(self, attempt: Attempt, check: TensorCheck) -> str | None:
        from testrack.core.harnesses.tensors import difference  # numpy is slow to import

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


def _ending(command: Command, process: Process, log: bytes) -> tuple[Outcome, str]:
    if process.has_exited and process.status == command.skip_status:
        return Outcome.SKIPPED, last_lines(log) or exit_status(process)
    if process.status == 0 or (command.cases and process.status == _SOME_CASE_FAILED_STATUS):
        return Outcome.PASSED, ""
    return failure(process, log, command.invocation.timeout_s)


def failure(process: Process, log: bytes, timeout_s: float) -> tuple[Outcome, str]:
    """The outcome and message of a program that ended badly."""
    if process.timed_out:
        return Outcome.TIMEOUT, with_evidence(f"Timed out after {timeout_s:g} s.", log)
    outcome = Outcome.CRASHED if signal_name(process.status) else Outcome.FAILED
    return outcome, with_evidence(exit_status(process), log)


def exit_status(process: Process) -> str:
    return f"Exit status {'unknown' if process.status is None else process.status}."


def _with_absent_metrics(command: Command, attempt: Attempt, cases: Sequence[Attempt]) -> Attempt:
    found = {name for reporter in (attempt, *cases) for name in reporter.metrics}
    absent = [name for name in command.invocation.metrics if name not in found]
    if not absent or attempt.outcome is not Outcome.PASSED:
        return attempt
    message = f"No value was printed for the metrics: {', '.join(absent)}."
    return attempt.model_copy(update={"message": message})
