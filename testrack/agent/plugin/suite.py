"""Suites of kind `pytest`: many tests in a process, and a new process for the rest when one ends early."""

import re
import time
from collections import deque
from collections.abc import Iterator, Sequence

from testrack.agent.errors import DisconnectedError
from testrack.agent.execution.runner import Events, Target, cut_off
from testrack.agent.health.recovery import sweep
from testrack.agent.plugin.messages import DeviceHandle, Opening, RunTest, sendable
from testrack.agent.plugin.process import PytestProcess, start_pytest
from testrack.agent.tracer.kit import Kit
from testrack.core.causes import signal_name
from testrack.core.job_file.patterns import passes_filter
from testrack.core.log import with_evidence
from testrack.core.outcomes import Cause, Outcome
from testrack.core.wire.events import Attempt, Listed, Trouble
from testrack.core.wire.programs import PytestPrograms
from testrack.core.wire.work import SuiteWork

MIN_OUTSIDE_TIMEOUT_S = 60
"""Collection and exit each get a test's timeout, but no less than this."""
_STATUS_TESTS_FAILED = 1
_STATUS_NO_TESTS = 5
_CUT_OFF = (Cause.DISCONNECTED, Cause.FARM)
_INNERMOST_FRAME = re.compile(rb"^Current thread .*\n(.*)", re.MULTILINE)


class PytestRunner:
    def __init__(self, target: Target, work: SuiteWork, programs: PytestPrograms) -> None:
        self._target = target
        self._programs, self._filter = programs, work.filter
        self._timeout_s = programs.invocation.timeout_s
        self._outside_timeout_s = max(self._timeout_s, MIN_OUTSIDE_TIMEOUT_S)
        self._tracer = target.tracer(work)
        self._handle = DeviceHandle(
            name=target.name,
            link=sendable(target.link),
            facts=target.facts,
            workdir=work.payload.workdir,
            storage_limit_bytes=target.storage_limit_bytes,
            bundle=target.bundle,
            neighbours=frozenset(target.blobs.bundle(work.payload.bundle).files),
        )

    def list_tests(self) -> Listed | Trouble:
        started = time.monotonic()
        with start_pytest(self._target, self._programs, Kit()) as process:
            listed = self._collect(process, Kit())
        if isinstance(listed, Trouble):
            return listed
        tests = tuple(test for test in listed.tests if passes_filter(test, self._filter))
        return listed.model_copy(update={"tests": tests, "startup_s": time.monotonic() - started})

    def run(self, tests: Sequence[str]) -> Events:
        unattempted = deque(tests)
        while unattempted and self._target.may_continue():
            with start_pytest(self._target, self._programs, self._tracer.host_kit) as process:
                listed = self._collect(process, self._tracer.kit)
                if isinstance(listed, Trouble):
                    yield listed
                    for test in unattempted:
                        yield Attempt(test=test, outcome=Outcome.NOT_RUN, message=listed.message)
                    return
                yield from self._take_turns(process, unattempted)
                yield from self._tracer.troubles(process.watch.outside())

    def _collect(self, process: PytestProcess, kit: Kit) -> Listed | Trouble:
        handle = self._handle.model_copy(update={"kit": kit, "trace_channel": process.trace_channel})
        if answer := process.ask(Opening(handle=handle, timeout_s=self._timeout_s), self._outside_timeout_s):
            process.watch.forget_children()  # Imports start some, to find libraries. Fixtures come later.
            return Listed.model_validate_json(answer)
        return self._trouble(process, f"while collecting {self._programs.path}")

    def _take_turns(self, process: PytestProcess, unattempted: deque[str]) -> Iterator[Attempt | Trouble]:
        """Strikes off the tests that get an attempt."""
        fine = {0, _STATUS_NO_TESTS}
        step = 0
        while unattempted and self._target.may_continue():
            test, step = unattempted.popleft(), step + 1
            process.watch.turn_to(step, is_test=True)
            started = time.monotonic()
            turn = RunTest(test=test, following=unattempted[0] if unattempted else None)
            self._target.announce(test)
            answer = process.ask(turn, self._timeout_s)
            attempt = Attempt.model_validate_json(answer) if answer else self._interrupted(test, process)
            duration_s = time.monotonic() - started
            attempt = attempt.model_copy(
                update={"log": process.log, "duration_s": duration_s} | process.origin
            )
            if attempt.outcome.is_failure:
                fine.add(_STATUS_TESTS_FAILED)
            trace = process.watch.trace(range(step, step + 1))
            attempt = self._tracer.judged(attempt, trace)
            if not answer or attempt.cause in _CUT_OFF:
                yield from self._after_a_break(attempt)
                return
            yield attempt
            if trace.is_device_lost:  # Later tests of this process might share it.
                break
        process.watch.turn_to(step + 1, is_test=False)
        process.finish(self._outside_timeout_s)
        if process.status not in fine:
            yield self._trouble(process, "after its tests")

    def _interrupted(self, test: str, process: PytestProcess) -> Attempt:
        if process.timed_out:
            message = f"Timed out after {self._timeout_s:g} s."
            return Attempt(test=test, outcome=Outcome.TIMEOUT, message=message)
        # The rest of Python's dump is pytest's own frames.
        frame = _INNERMOST_FRAME.search(process.log)
        evidence = frame[1] if frame else process.log
        message = with_evidence(f"pytest {_ending(process)} during the test.", evidence)
        return Attempt(test=test, outcome=Outcome.CRASHED, message=message)

    def _after_a_break(self, attempt: Attempt) -> Iterator[Attempt]:
        """Ends what the test left on the device. If that is gone, it is why the test ran out of time."""
        try:
            sweep(self._target.link)
        except DisconnectedError as error:
            yield cut_off(attempt.test, error, attempt.log) if attempt.outcome is Outcome.TIMEOUT else attempt
            raise
        yield attempt
        if attempt.cause in _CUT_OFF:
            raise DisconnectedError(attempt.message)

    def _trouble(self, process: PytestProcess, when: str) -> Trouble:
        message = with_evidence(f"pytest {_ending(process)} {when}.", process.log)
        return Trouble(blame="suite", message=message, log=process.log)


def _ending(process: PytestProcess) -> str:
    if process.timed_out:
        return "timed out"
    name = signal_name(process.status)
    return f"crashed with {name}" if name else f"ended with status {process.status}"
