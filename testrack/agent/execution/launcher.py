"""Starting one program as a suite asks, and gathering what there is to know about each of its tests."""

import posixpath
from collections.abc import Mapping
from contextlib import AbstractContextManager

from testrack.agent.execution.collector import Collector, Observed
from testrack.agent.execution.evidence import explain
from testrack.agent.execution.layers import require_layers
from testrack.agent.execution.logcat import Logcat, is_android
from testrack.agent.execution.outputs import Outputs
from testrack.agent.execution.process import Process, start
from testrack.agent.execution.runner import Target
from testrack.agent.tracer.kit import Kit
from testrack.agent.tracer.trace import Trace
from testrack.agent.tracer.tracer import Tracer
from testrack.core.frameworks.framework import StartOptions
from testrack.core.harnesses.output import OutputScanner
from testrack.core.job_file.job import Cases
from testrack.core.outcomes import Outcome
from testrack.core.wire.events import Attempt, Trouble
from testrack.core.wire.programs import ProgramSetup


class Launcher:
    def __init__(
        self,
        target: Target,
        program: str,
        invocation: ProgramSetup,
        tracer: Tracer | None = None,
        *,
        cases: Cases | None = None,
        checked_files: tuple[str, ...] = (),
    ) -> None:
        """`checked_files` are the outputs that decide the verdict."""
        self.target, self.program, self.invocation = target, program, invocation
        self.settings = StartOptions(invocation.args, invocation.env)
        self.outputs = Outputs(target, invocation.pull, checked_files)
        self._tracer, self._cases = tracer, cases
        self._folder = posixpath.normpath(posixpath.join(target.folder, invocation.folder))
        self._collectors: list[Collector] = [Logcat(target, invocation.output), self.outputs]

    @property
    def needs_own_process(self) -> bool:
        """Some of the evidence bears no test's name."""
        return any(collector.needs_own_process for collector in self._collectors)

    def scanner(self) -> OutputScanner:
        return OutputScanner(self.invocation, self._cases, has_logcat=is_android(self.target))

    @property
    def needs_traces(self) -> bool:
        """A test that cannot be watched may fail for it."""
        return self._tracer is not None and self._tracer.decides_outcomes

    def start(
        self, settings: StartOptions, timeout_s: float, *, is_traced: bool = True
    ) -> AbstractContextManager[Process]:
        kit = self._tracer.kit if self._tracer else Kit()
        require_layers(self.target, self.invocation.env, kit)
        env: Mapping[str, str] = {}
        for collector in self._collectors:
            env = {**env, **collector.prepare()}
        argv, env = [self.program, *settings.args], {**env, **settings.env}
        folder, unset = self.invocation.folder, self.invocation.unset
        return start(
            self.target,
            argv,
            env,
            timeout_s=timeout_s,
            folder=folder,
            unset=unset,
            kit=kit if is_traced else Kit(),
        )

    def collect(self, attempt: Attempt, observed: Observed) -> Attempt:
        """For a test that has just ended: its output is judged, and each collector has its say."""
        if not observed.scanner.reads_logcat:
            attempt = observed.scanner.judge(attempt)
        for collector in self._collectors:
            attempt = collector.collect(attempt, observed)
        return attempt

    def conclude(self, attempt: Attempt, process: Process, trace: Trace | None, *, ended_it: bool) -> Attempt:
        """The last step, once all else is judged. `ended_it` says that the process ended in this test."""
        attempt = attempt.model_copy(
            update={"folder": self._folder, "command": attempt.command or process.command}
        )
        return self._explain(self.traced(attempt, trace), process, trace, ended_it=ended_it)

    def traced(self, attempt: Attempt, trace: Trace | None) -> Attempt:
        """It asks nothing of the device."""
        return self._tracer.judged(attempt, trace) if self._tracer and trace else attempt

    def troubles_in(self, outside: Trace) -> list[Trouble]:
        return self._tracer.troubles(outside) if self._tracer else []

    def _explain(self, attempt: Attempt, process: Process, trace: Trace | None, *, ended_it: bool) -> Attempt:
        if not attempt.outcome.is_failure:
            return attempt
        process.require_room()
        status = process.status if ended_it else None
        return explain(
            self.target, attempt, status=status, pid=process.pid, program=self.program, trace=trace
        )

    def trouble(self, message: str, log: bytes, process: Process) -> Trouble:
        """For a process that ended badly outside any test."""
        crash = Attempt(test="", outcome=Outcome.CRASHED, message=message, log=log)
        crash = self._explain(crash, process, process.watch.trace(), ended_it=True)
        return Trouble(blame="suite", message=crash.message, log=crash.log)
