"""The tests of one framework's program: many in a process, and a new one for the rest when it ends early.

A framework's account of a whole process decides. Before that, results are read from the output, which a test
can imitate. So they are held for a moment, and if the process then dies, they wait for that to be explained.
"""

import math
import time
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from device_agent.errors import DisconnectedError
from device_agent.execution.collector import Observed
from device_agent.execution.launcher import Launcher
from device_agent.execution.process import Process
from device_agent.execution.runner import Events, cut_off
from jobs.causes import is_device_lost
from jobs.frameworks.framework import Answer, Case, Framework, Selection, Settings
from jobs.harnesses.transcript import Stretch, Transcript
from jobs.log import LOG_LIMIT_BYTES, CappedLog, with_evidence
from jobs.outcomes import Outcome
from jobs.wire.events import Attempt, Trouble
from jobs.wire.work import Order

MIN_OUTSIDE_TIMEOUT_S = 10
"""Start-up, set-up, tear-down and exit each get a test's timeout, but no less than this."""
HOLD_S = 1

_LISTING_LIMIT_BYTES = 64 << 20

Tests = Mapping[str, Case]


class Loop:
    def __init__(self, framework: Framework, launcher: Launcher) -> None:
        self._framework, self._launcher, self._target = framework, launcher, launcher.target
        self._timeout_s = launcher.invocation.timeout_s
        self._outside_timeout_s = max(self._timeout_s, MIN_OUTSIDE_TIMEOUT_S)
        self._deaths = 0

    def list(self) -> Sequence[Case] | Trouble:
        asked: list[tuple[Process, bytes]] = []

        def ask(settings: Settings) -> Answer:
            if not asked or not asked[-1][0].timed_out:
                log = CappedLog(_LISTING_LIMIT_BYTES)
                with self._launcher.start(settings, self._outside_timeout_s) as process:
                    for data in process.output():
                        log.write(data)
                asked.append((process, log.value()))
            return Answer(asked[-1][1], asked[-1][0].report, asked[-1][0].status)

        cases = self._framework.list(self._launcher.settings, ask)
        process, log = asked[0]
        process.require_room()
        if cases is not None:
            return cases
        demand = f"{self._launcher.program.removeprefix('./')} must start, and use {self._framework.title}"
        return self._ending(process, f"without listing its tests: {demand}", log[-LOG_LIMIT_BYTES:])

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

    def _run_process(self, selection: Selection, tests: Tests) -> Events:
        """At least one test gets an attempt."""
        transcript = self._transcript(selection, tests)
        try:
            with self._launcher.start(selection.settings, self._first_deadline_s(selection)) as process:
                is_whole = yield from self._follow(process, transcript)
        except DisconnectedError as error:
            yield from self._cut_off(transcript, tests, error)
            raise
        if not is_whole:
            yield from self._release(transcript, process)
            yield from transcript.troubles
            return
        transcript.close(process.report, process.status)
        try:
            if transcript.account:
                yield from self._settle(transcript, process, transcript.account.statuses)
            else:
                self._deaths += 1
                yield from self._after_a_death(transcript, process)
        except DisconnectedError:
            yield from (each.attempt() for each in transcript.held if each.has_failed)
            raise

    def _transcript(self, selection: Selection, tests: Tests) -> Transcript:
        return Transcript(self._framework.parse(selection), tests, self._launcher.scanner)

    def _first_deadline_s(self, selection: Selection) -> float:
        return self._outside_timeout_s if selection.is_live else self._timeout_s

    def _read(self, process: Process, transcript: Transcript) -> Iterator[None]:
        """Yields after each piece of output, and now and then without one."""
        for data in process.output():
            steps = transcript.steps
            transcript.feed(data)
            if transcript.steps != steps:
                process.allow(self._timeout_s if transcript.open else self._outside_timeout_s)
            yield

    def _follow(self, process: Process, transcript: Transcript) -> Generator[Attempt, None, bool]:
        """Tells whether it read to the end."""
        ended = 0
        for _ in self._read(process, transcript):
            news, ended = transcript.ended[ended:], len(transcript.ended)
            lost = next((each for each in news if each.has_failed and is_device_lost(each.log.value())), None)
            if lost:  # What follows in this process has no device.
                transcript.forget_after(lost)
            # If a test ended just as its time ran out, the kill meets the next, which is not to blame.
            must_end = lost or (news and (process.timed_out or self._target.order() is Order.YIELD))
            if must_end and transcript.untaken():
                return False
            if not self._launcher.needs_own_process:
                for stretch in transcript.take_settled(before=time.monotonic() - HOLD_S):
                    yield self._judged(stretch.attempt(), stretch, transcript, process)
        return True

    def _cut_off(self, transcript: Transcript, tests: Tests, error: DisconnectedError) -> Iterator[Attempt]:
        for stretch in transcript.held:
            if stretch.has_failed or not self._launcher.needs_own_process:
                yield stretch.scanner.judge(stretch.attempt())
        if transcript.open and transcript.open.test is not None:
            yield cut_off(transcript.open.test, error, transcript.open.log.value())
        elif len(tests) == 1 and not transcript.ended:  # It can take its own marker down with the device.
            yield cut_off(next(iter(tests)), error, transcript.outside_log)

    def _settle(self, transcript: Transcript, process: Process, statuses: Collection[int]) -> Events:
        """The framework got to its end. Whatever is in doubt runs again alone."""
        is_explained = process.status in statuses
        if len(transcript.tests) == 1:
            yield from self._release(transcript, process)
            yield from _not_run(transcript.untaken(), "The program did not run this test when asked to.")
        else:
            for stretch in [*transcript.held]:
                lacks_output = self._launcher.invocation.reads_output and not stretch.is_whole
                if transcript.is_muddled or (lacks_output and not stretch.has_failed):
                    transcript.give_back(stretch)
            yield from self._release(transcript, process)
            has_failure = False
            for event in self._run_apart(transcript.untaken(), parts=len(transcript.tests)):
                has_failure |= isinstance(event, Attempt) and event.outcome.is_failure
                yield event
            if transcript.is_muddled:
                is_explained = has_failure or process.status == 0
        yield from transcript.troubles
        if is_explained:
            yield from transcript.offences()
            yield from transcript.failures_of_strangers()
        else:
            yield self._ending(process, transcript.where.place, transcript.outside_log)

    def _after_a_death(self, transcript: Transcript, process: Process) -> Events:
        if not transcript.steps and self._can_list:  # Its framework's output is silenced, or it has none.
            if len(transcript.tests) > 1:
                yield from self._run_apart(transcript.tests, parts=len(transcript.tests))
                return
            transcript.blame_only_test()
        blame = [*self._blame(transcript, process)]
        try:
            is_to_blame = len(transcript.tests) == 1 or (yield from self._look_into(transcript, process))
        except DisconnectedError:
            yield from blame
            raise
        yield from self._release(transcript, process)
        if is_to_blame:
            yield from blame
        yield from transcript.troubles

    def _look_into(self, died: Transcript, process: Process) -> Generator[Attempt | Trouble, None, bool]:
        """Runs again what the death puts in doubt. Tells whether the process died where its output says."""
        doubtful = [each for each in died.held if died.is_muddled or not each.has_failed]
        alone = self._try_suspect(died) if doubtful or not process.timed_out else None
        if alone and alone.went_silent:  # Any test after it may have been the one to die.
            yield from self._release(died, process)
            yield from self.run(alone.tests)
            return False
        is_confirmed = alone is not None and alone.died_like(died)
        if is_confirmed and not died.is_muddled:
            return True
        deaths = self._deaths
        tests = {str(each.test): died.give_back(each) for each in doubtful}
        yield from self._release(died, process)
        yield from self._run_apart(tests, parts=2)
        return is_confirmed or self._deaths == deaths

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

    def _try_suspect(self, died: Transcript) -> Transcript | None:
        """Run the test that the output points at by itself. This execution is not recorded."""
        suspect = died.suspect()
        if suspect is None or not self._target.may_continue():
            return None
        selection = self._framework.select(self._launcher.settings, [died.tests[suspect]])
        transcript = self._transcript(selection, {suspect: died.tests[suspect]})
        with self._launcher.start(selection.settings, self._first_deadline_s(selection)) as process:
            for _ in self._read(process, transcript):
                pass
        transcript.close(process.report, process.status)
        return transcript

    def _run_apart(self, tests: Tests, parts: int) -> Events:
        names = [*tests]
        size = math.ceil(len(names) / parts) or 1
        for start in range(0, len(names), size):
            yield from self.run({name: tests[name] for name in names[start : start + size]})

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
        return self._launcher.explain(attempt, process, ended_it=stretch is transcript.open)

    def _ending(self, process: Process, place: str, log: bytes) -> Trouble:
        how = "timed out" if process.timed_out else f"ended with status {process.status}"
        return self._launcher.trouble(with_evidence(f"The program {how} {place}.", log), log, process)


def _not_run(tests: Iterable[str], message: str) -> Iterator[Attempt]:
    return (Attempt(test=test, outcome=Outcome.NOT_RUN, message=message) for test in tests)
