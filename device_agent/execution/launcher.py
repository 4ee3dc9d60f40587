"""Starting one program as a suite asks, and gathering what there is to know about each of its tests."""

from collections.abc import Mapping
from contextlib import AbstractContextManager

from device_agent.execution.collector import Collector, Observed
from device_agent.execution.evidence import explain
from device_agent.execution.layers import require_layers
from device_agent.execution.logcat import Logcat, is_android
from device_agent.execution.outputs import Outputs
from device_agent.execution.process import Process, start
from device_agent.execution.runner import Target
from jobs.frameworks.framework import Settings
from jobs.harnesses.output import OutputScanner
from jobs.outcomes import Outcome
from jobs.spec.job import Cases
from jobs.wire.events import Attempt, Trouble
from jobs.wire.programs import Invocation


class Launcher:
    def __init__(
        self,
        target: Target,
        program: str,
        invocation: Invocation,
        *,
        cases: Cases | None = None,
        checked_files: tuple[str, ...] = (),
    ) -> None:
        """`checked_files` are the outputs that decide the verdict."""
        self.target, self.program, self.invocation = target, program, invocation
        self.settings = Settings(invocation.args, invocation.env)
        self.outputs = Outputs(target, invocation.pull, checked_files)
        self._cases = cases
        self._collectors: list[Collector] = [Logcat(target, invocation.output), self.outputs]

    @property
    def needs_own_process(self) -> bool:
        """Some of the evidence bears no test's name."""
        return any(collector.needs_own_process for collector in self._collectors)

    def scanner(self) -> OutputScanner:
        return OutputScanner(self.invocation, self._cases, has_logcat=is_android(self.target))

    def start(self, settings: Settings, timeout_s: float) -> AbstractContextManager[Process]:
        require_layers(self.target, self.invocation.env)
        env: Mapping[str, str] = {}
        for collector in self._collectors:
            env = {**env, **collector.prepare()}
        argv, env = [self.program, *settings.args], {**env, **settings.env}
        folder, unset = self.invocation.folder, self.invocation.unset
        return start(self.target, argv, env, timeout_s=timeout_s, folder=folder, unset=unset)

    def collect(self, attempt: Attempt, observed: Observed) -> Attempt:
        """For a test that has just ended: its output is judged, and each collector has its say."""
        if not observed.scanner.reads_logcat:
            attempt = observed.scanner.judge(attempt)
        for collector in self._collectors:
            attempt = collector.collect(attempt, observed)
        return attempt

    def explain(self, attempt: Attempt, process: Process, *, ended_it: bool) -> Attempt:
        """Give a failure its cause. `ended_it` says that the process ended in this test."""
        if not attempt.outcome.is_failure:
            return attempt
        process.require_room()
        status = process.status if ended_it else None
        return explain(self.target, attempt, status=status, pid=process.pid, program=self.program)

    def trouble(self, message: str, log: bytes, process: Process) -> Trouble:
        """For a process that ended badly outside any test."""
        crash = Attempt(test="", outcome=Outcome.CRASHED, message=message, log=log)
        crash = self.explain(crash, process, ended_it=True)
        return Trouble(blame="suite", message=crash.message, log=crash.log)
