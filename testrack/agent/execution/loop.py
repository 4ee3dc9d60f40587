"""The tests of one framework's program: many in a process, and a new one for the rest when it ends early.

A framework's account of a whole process decides. Before that, results are read from the output, which a test
can imitate. So they are held for a moment, and if the process then dies, they wait for that to be explained.
"""

import time
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property

from testrack.agent.errors import DisconnectedError
from testrack.agent.execution.attribution import is_blurred, outside_of, trace_of
from testrack.agent.execution.collector import Observed
from testrack.agent.execution.launcher import Launcher
from testrack.agent.execution.narrator import Narrator
from testrack.agent.execution.process import Process, command_line
from testrack.agent.execution.runner import Events, cut_off
from testrack.agent.tracer.judging import has_lost_device
from testrack.core.frameworks.framework import Case, CaseSelection, Framework, ListOutput, StartOptions
from testrack.core.frameworks.printed_lists import UnsteadyListError
from testrack.core.harnesses.transcript import Stretch, Transcript
from testrack.core.log import LOG_LIMIT_BYTES, CappedLog, with_evidence
from testrack.core.outcomes import Outcome
from testrack.core.wire.events import Attempt, Trouble
from testrack.core.wire.work import Order

MIN_OUTSIDE_TIMEOUT_S = 10
"""Start-up, set-up, tear-down and exit each get a test's timeout, but no less than this."""
HOLD_S = 1

_LISTING_LIMIT_BYTES = 64 << 20
_LONGEST_SHARED_COMMAND = 1000
"""A longer one names so many tests that each records the one for itself alone."""
_SECOND_LOOK_S = 10
"""How long a test that timed out gets when it is tried by itself."""
_STEPS_PER_TEST, _SPARE_STEPS = 4, 10_000
"""A process earns only so many deadlines, or a test that prints markers without end would never time out."""

Tests = Mapping[str, Case]


class Loop:
    def __init__(self, framework: Framework, launcher: Launcher) -> None:
        self._framework, self._launcher, self._target = framework, launcher, launcher.target
        self._timeout_s = launcher.invocation.timeout_s
        self._outside_timeout_s = max(self._timeout_s, MIN_OUTSIDE_TIMEOUT_S)
        self._deaths = 0

    def list(self) -> Sequence[Case] | Trouble:
        asked: list[tuple[Process, bytes]] = []

        def ask(settings: StartOptions) -> ListOutput:
            if not asked or not asked[-1][0].timed_out:
                log = CappedLog(_LISTING_LIMIT_BYTES)
                with self._launcher.start(settings, self._outside_timeout_s, is_traced=False) as process:
                    for data in process.output(is_echoed=False):
                        log.write(data)
                asked.append((process, log.value()))
            return ListOutput(asked[-1][1], asked[-1][0].report, asked[-1][0].status)

        reason = f"{self._launcher.program.removeprefix('./')} must start, and use {self._framework.title}"
        try:
            cases = self._framework.list(self._launcher.settings, ask)
        except UnsteadyListError as error:
            cases, reason = None, str(error)
        process, log = asked[-1] if asked[-1][0].timed_out else asked[0]
        process.require_room()
        if cases is None or process.timed_out:
            return self._ending(process, f"without listing its tests: {reason}", log[-LOG_LIMIT_BYTES:])
        return cases

    def run(self, tests: Tests) -> Events:
        """Each test gets one attempt, unless there is an order to stop or yield."""
        apart = self._launcher.needs_own_process or (
            self._launcher.invocation.reads_output and not self._framework.flushes_output
        )
        waiting = dict(tests)
        while waiting and self._target.may_continue():
            cases = [next(iter(waiting.values()))] if apart else [*waiting.values()]
            selection = self._framework.select(self._launcher.settings, cases)
            for event in self._run_process(selection, dict(zip(waiting, selection.cases, strict=False))):
                if isinstance(event, Attempt):
                    del waiting[event.test]
                yield event

    def _run_process(self, selection: CaseSelection, tests: Tests) -> Events:
        """At least one test gets an attempt, unless there is an order to yield."""
        transcript = self._transcript(selection, tests)
        process = None
        try:
            with self._start(selection, self._timeout_s) as process:
                is_whole = yield from self._follow(process, transcript)
        except DisconnectedError as error:
            yield from self._cut_off(transcript, process, error)
            raise
        if is_whole:
            transcript.close(process.report, process.status)
        else:
            transcript.abandon()
        transcript.troubles += self._launcher.troubles_in(outside_of(transcript, process.watch))
        try:
            if is_whole:
                yield from self._conclude(transcript, process)
            else:
                yield from self._release(transcript, process)
        except DisconnectedError:
            yield from (
                self._traced(each.attempt(), each, transcript, process)
                for each in transcript.held
                if each.has_failed
            )
            yield from transcript.troubles
            raise
        yield from transcript.troubles

    def _transcript(self, selection: CaseSelection, tests: Tests) -> Transcript:
        parser = self._framework.parse(selection)
        if self._framework.prints_markup:
            parser = Narrator(parser, selection, self._target.echo)
        return Transcript(parser, tests, self._launcher.scanner)

    def _start(self, selection: CaseSelection, timeout_s: float) -> AbstractContextManager[Process]:
        first_s = self._outside_timeout_s if selection.is_live else timeout_s
        return self._launcher.start(selection.settings, first_s)

    def _read(self, process: Process, transcript: Transcript, timeout_s: float) -> Iterator[None]:
        """Yields after each piece of output, and now and then without one."""
        most_steps = _STEPS_PER_TEST * len(transcript.tests) + _SPARE_STEPS
        process.watch.turn_to(0, is_test=False)
        for data in process.output(is_echoed=not self._framework.prints_markup):
            steps = transcript.steps
            transcript.feed(data)
            process.watch.turn_to(transcript.steps, is_test=transcript.open is not None)
            if steps < transcript.steps <= most_steps:
                process.allow(timeout_s if transcript.open else self._outside_timeout_s)
            yield

    def _follow(self, process: Process, transcript: Transcript) -> Generator[Attempt, None, bool]:
        """Tells whether it read to the end."""
        ended = 0
        for _ in self._read(process, transcript, self._timeout_s):
            news, ended = transcript.ended[ended:], len(transcript.ended)
            lost = next((each for each in news if _lost_its_device(each, transcript, process)), None)
            if lost:  # What follows in this process has no device.
                transcript.forget_after(lost)
            # If a test ended just as its time ran out, the kill meets the next, which is not to blame.
            is_late = process.timed_out and not transcript.is_muddled
            if news and (lost or is_late or self._target.order() is Order.YIELD) and transcript.untaken():
                return False
            if not self._launcher.needs_own_process:
                for stretch in transcript.take_settled(before=time.monotonic() - HOLD_S):
                    yield self._judged(stretch.attempt(), stretch, transcript, process)
        return True

    def _cut_off(self, transcript: Transcript, process: Process | None, error: DisconnectedError) -> Events:
        transcript.abandon()
        for stretch in transcript.held:
            if process and (stretch.has_failed or not self._launcher.needs_own_process):
                yield self._traced(stretch.scanner.judge(stretch.attempt()), stretch, transcript, process)
        if process:
            yield from self._launcher.troubles_in(outside_of(transcript, process.watch))
        if transcript.open and transcript.open.test is not None:
            yield cut_off(transcript.open.test, error, transcript.open.log.value())
        elif len(transcript.tests) == 1 and not transcript.ended:  # Its marker can go down with the device.
            yield cut_off(next(iter(transcript.tests)), error, transcript.outside_log)
        yield from transcript.troubles

    def _conclude(self, transcript: Transcript, process: Process) -> Events:
        account = transcript.account
        self._deaths += account is None
        # A program that lists its tests and shows no sign of running them has silenced its framework.
        is_silent = not (account or transcript.steps) and self._can_list
        if len(transcript.tests) > 1 and (is_silent or transcript.is_muddled):
            return self._start_over(transcript, process)
        if account:
            return self._settle(transcript, process, account.statuses)
        if is_silent:
            transcript.blame_only_test()
        return self._after_a_death(transcript, process)

    def _settle(self, transcript: Transcript, process: Process, statuses: Collection[int]) -> Events:
        """The framework got to its end."""
        is_alone = len(transcript.tests) == 1
        if self._launcher.invocation.reads_output and not is_alone:
            transcript.give_back([each for each in transcript.held if not (each.is_whole or each.has_failed)])
        if self._launcher.needs_traces and not is_alone:
            transcript.give_back(
                [each for each in transcript.held if is_blurred(each, transcript) and not each.has_failed]
            )
        yield from self._release(transcript, process)
        yield from self._at_exit(transcript, process, is_explained=process.status in statuses)
        if is_alone:
            yield from _not_run(transcript.untaken(), "The program did not run this test when asked to.")
        else:
            yield from self._run_each_alone(transcript.untaken())

    def _start_over(self, transcript: Transcript, process: Process) -> Events:
        """The output proves nothing, so each test runs alone. They must explain how the process ended."""
        transcript.give_back([*transcript.held])
        deaths, has_failure = self._deaths, any(each.has_failed for each in transcript.ended)
        for event in self._run_each_alone(transcript.untaken()):
            has_failure |= isinstance(event, Attempt) and event.outcome.is_failure
            yield event
        is_explained = (
            process.status == 0
            or self._deaths > deaths
            or (has_failure and process.has_exited)
            or (process.timed_out and not transcript.steps)  # They had only one deadline between them.
        )
        if self._target.may_continue():
            yield from self._at_exit(transcript, process, is_explained=is_explained)

    def _at_exit(self, transcript: Transcript, process: Process, *, is_explained: bool) -> Sequence[Trouble]:
        if is_explained:
            return [*transcript.offences(), *transcript.failures_of_strangers()]
        return [self._ending(process, transcript.where.place, transcript.outside_log)]

    def _after_a_death(self, transcript: Transcript, process: Process) -> Events:
        blame = [*self._blame(transcript, process)]
        try:
            is_to_blame = len(transcript.tests) == 1 or (yield from self._look_into(transcript, process))
        except DisconnectedError:
            yield from blame
            raise
        yield from self._release(transcript, process)
        if is_to_blame:
            yield from blame

    def _look_into(self, died: Transcript, process: Process) -> Generator[Attempt | Trouble, None, bool]:
        """Runs again what the death puts in doubt. Tells whether the process died where its output says."""
        timeout_s = min(self._timeout_s, _SECOND_LOOK_S) if process.timed_out else self._timeout_s
        alone = self._try_suspect(died, timeout_s)
        if alone and alone.went_silent:  # Any test after it may have been the one to die.
            yield from self._release(died, process)
            yield from self.run({test: case for test, case in died.untaken().items() if test in alone.tests})
            return False
        if alone and alone.died_like(died):
            return True
        passes = [*died.give_back([each for each in died.held if not each.has_failed]).items()]
        yield from self._release(died, process)
        deaths, half = self._deaths, len(passes) // 2
        yield from self.run(dict(passes[:half]))
        yield from self.run(dict(passes[half:]))
        return self._deaths == deaths

    def _blame(self, transcript: Transcript, process: Process) -> Iterator[Attempt | Trouble]:
        stretch = transcript.open
        if stretch and stretch.test is not None:
            outcome, headline = (
                Outcome.CRASHED,
                f"The process ended in this test, with status {process.status}.",
            )
            if process.timed_out:
                outcome, headline = Outcome.TIMEOUT, f"Timed out after {self._timeout_s:g} s."
            log, duration_s = stretch.log.value(), time.monotonic() - stretch.started
            message = with_evidence(headline, log)
            attempt = Attempt(
                test=stretch.test, outcome=outcome, message=message, duration_s=duration_s, log=log
            )
            yield self._judged(attempt, stretch, transcript, process)
            return
        ending = self._ending(
            process, transcript.where.place, stretch.log.value() if stretch else transcript.outside_log
        )
        yield ending
        yield from _not_run(transcript.out_of_reach(), ending.message)

    def _try_suspect(self, died: Transcript, timeout_s: float) -> Transcript | None:
        """Run the test that the output points at by itself. This execution is not recorded."""
        suspect = died.suspect()
        if suspect is None or not self._target.may_continue():
            return None
        selection = self._framework.select(self._launcher.settings, [died.tests[suspect]])
        transcript = self._transcript(selection, {suspect: died.tests[suspect]})
        with self._start(selection, timeout_s) as process:
            for _ in self._read(process, transcript, timeout_s):
                pass
        transcript.close(process.report, process.status)
        return transcript

    def _run_each_alone(self, tests: Tests) -> Events:
        for test, case in tests.items():
            yield from self.run({test: case})

    @cached_property
    def _can_list(self) -> bool:
        return not isinstance(self.list(), Trouble)

    def _release(self, transcript: Transcript, process: Process) -> Iterator[Attempt]:
        while transcript.held:
            stretch = transcript.held[0]
            attempt = self._judged(stretch.attempt(), stretch, transcript, process)
            transcript.held.popleft()
            yield attempt

    def _judged(
        self, attempt: Attempt, stretch: Stretch, transcript: Transcript, process: Process
    ) -> Attempt:
        observed = Observed(
            stretch.scanner, process.pid, stretch.started, is_alone=len(transcript.tests) == 1
        )
        attempt = self._launcher.collect(attempt, observed)
        if len(process.command) > _LONGEST_SHARED_COMMAND and attempt.test in transcript.tests:
            alone = self._framework.select(self._launcher.settings, [transcript.tests[attempt.test]]).settings
            command = command_line([self._launcher.program, *alone.args], alone.env)
            attempt = attempt.model_copy(update={"command": command})
        trace = trace_of(stretch, transcript, process.watch)
        return self._launcher.conclude(attempt, process, trace, ended_it=stretch is transcript.open)

    def _traced(
        self, attempt: Attempt, stretch: Stretch, transcript: Transcript, process: Process
    ) -> Attempt:
        return self._launcher.traced(attempt, trace_of(stretch, transcript, process.watch))

    def _ending(self, process: Process, place: str, log: bytes) -> Trouble:
        how = "timed out" if process.timed_out else f"ended with status {process.status}"
        return self._launcher.trouble(with_evidence(f"The program {how} {place}.", log), log, process)


def _lost_its_device(stretch: Stretch, transcript: Transcript, process: Process) -> bool:
    if not (stretch.has_failed or process.watch.has_lost_a_device):
        return False
    trace = trace_of(stretch, transcript, process.watch)
    return trace is not None and has_lost_device(trace, stretch.log.value() if stretch.has_failed else b"")


def _not_run(tests: Iterable[str], message: str) -> Iterator[Attempt]:
    return (Attempt(test=test, outcome=Outcome.NOT_RUN, message=message) for test in tests)
