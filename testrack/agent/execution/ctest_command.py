"""One of CTest's tests as one process, as CTest would run it."""

import posixpath
import re
from functools import cache
from shlex import quote

from testrack.agent.errors import DisconnectedError
from testrack.agent.execution.command import WholeRun, failure
from testrack.agent.execution.launcher import Launcher
from testrack.agent.execution.process import Process
from testrack.agent.execution.runner import Events, Target, cut_off
from testrack.agent.tracer.tracer import Tracer
from testrack.core.causes import failure_to_start
from testrack.core.ctest.listing import ROOT, CTest, Listing
from testrack.core.ctest.rules import environment_of, outcome_of
from testrack.core.harnesses.output import with_problems
from testrack.core.log import CappedLog, last_lines, with_evidence
from testrack.core.outcomes import Cause, Outcome
from testrack.core.wire.events import Attempt
from testrack.core.wire.programs import ProgramSetup

SEARCHED_LIMIT_BYTES = 64 << 20

_LINKER_STATUSES = (1, 127)
_FIRST_LINE_BYTES = 256


class CTestCommands:
    def __init__(self, target: Target, invocation: ProgramSetup, listing: Listing, tracer: Tracer) -> None:
        self._tracer = tracer
        self._target, self._invocation, self._listing = target, invocation, listing
        self._inherited = cache(self._ask_for_variable)
        self._on_the_device = cache(self._ask_for_program)

    def obstacle(self, test: CTest) -> str:
        """Why it cannot start now, if that is known beforehand."""
        try:
            environment_of(test, {}, lambda _: None)
        except ValueError as error:
            return f"It cannot start: {error}."
        folder = posixpath.join(self._target.folder, test.folder)
        for path in map(self._placed, test.required_files):
            if self._target.link.run(f"[ -e {quote(posixpath.join(folder, path))} ]").status:
                name = path.removeprefix(f"{self._target.folder}/")
                return f"{name}, one of its REQUIRED_FILES, is missing."
        return ""

    def launcher(self, test: CTest) -> Launcher:
        env = environment_of(test, self._invocation.env, self._inherited)
        program, *args = map(self._placed, test.command)
        program = program if test.program else self._on_the_device(program)
        own = {
            "args": tuple(args),
            "env": {name: self._placed(value) for name, value in env.items() if value is not None},
            "unset": tuple(name for name, value in env.items() if value is None),
            "folder": test.folder,
            "timeout_s": max(test.timeout_s or 0, 0) or self._invocation.timeout_s,
            # A test that is judged by its output may be about a sanitizer's report.
            "allows_sanitizer": test.will_fail or bool(test.pass_expressions),
        }
        return Launcher(self._target, program, self._invocation.model_copy(update=own), self._tracer)

    def run(self, name: str, test: CTest) -> Events:
        run, searched = WholeRun(name, self.launcher(test)), CappedLog(SEARCHED_LIMIT_BYTES)
        try:
            process = run.execute(searched.write)
            attempt = run.collect(process, *self._ending(run, test, process, searched))
            attempt = run.conclude(attempt, process)
        except DisconnectedError as error:
            yield cut_off(name, error, run.log.value())
            raise
        yield self.with_hint(attempt)

    def with_hint(self, attempt: Attempt) -> Attempt:
        """A path that is compiled into a program, or written in a script, cannot be mapped."""
        if not attempt.outcome.is_failure or attempt.cause is Cause.SANITIZER:
            return attempt
        # With a line's number after it, a path only says where an assertion is.
        roots = "|".join(map(re.escape, self._listing.host_folders))
        if not (found := re.search(rf"(?:{roots})/[^\s:'\"]*+(?!:\d)", attempt.log.decode(errors="replace"))):
            return attempt
        remedy = "pass it as an argument or in ENVIRONMENT, or make it relative to the WORKING_DIRECTORY"
        return with_problems(
            attempt, [f"It names {found[0]}, which is on the host and not on the device; {remedy}."]
        )

    def _ending(
        self, run: WholeRun, test: CTest, process: Process, searched: CappedLog
    ) -> tuple[Outcome, str]:
        log, status = run.log.value(), process.status
        if not process.has_started:
            return Outcome.NOT_RUN, self._why_unstarted(test, log)
        badly = failure(process, log, run.launcher.invocation.timeout_s)
        # No property turns a program that could not be linked into a pass.
        if status is None or (status in _LINKER_STATUSES and failure_to_start(log)):
            return badly
        if not (process.has_exited or test.is_wrapped):
            return badly
        has_expressions = test.pass_expressions or test.fail_expressions or test.skip_expressions
        if has_expressions and searched.size > SEARCHED_LIMIT_BYTES:
            too_much = f"over {SEARCHED_LIMIT_BYTES >> 20} MiB of output"
            return Outcome.FAILED, f"Its expressions cannot be checked in {too_much}."
        outcome, reason = outcome_of(
            test, status if process.has_exited else 1, searched.value(), self._target.folder
        )
        if outcome.is_failure and not process.has_exited:
            return badly
        return outcome, with_evidence(reason.replace(ROOT, "."), log) if reason else ""

    def _why_unstarted(self, test: CTest, log: bytes) -> str:
        """Of a missing interpreter, a shell says only that there is no such file."""
        reason = last_lines(log).rpartition("sh: ")[2]
        if file := self._target.bundle.files.get(test.program or ""):
            self._target.blobs.fetch([file.sha256])
            with self._target.blobs.path(file.sha256).open("rb") as program:
                if (line := program.readline(_FIRST_LINE_BYTES)).startswith(b"#!"):
                    reason += f"\nIt is a script for {line[2:].decode(errors='replace').strip()}."
        return f"The device cannot start {test.program or self._on_the_device(test.command[0])}: {reason}"

    def _placed(self, text: str) -> str:
        return text.replace(ROOT, self._target.folder)

    def _ask_for_program(self, path: str) -> str:
        """A program of the host: the very one where the device has that path, and else one of its name."""
        is_there = path.startswith("/") and not self._target.link.run(f"[ -x {quote(path)} ]").status
        return path if is_there else posixpath.basename(path)

    def _ask_for_variable(self, name: str) -> str | None:
        if name == "LD_LIBRARY_PATH":  # The device's own folders always follow.
            return None
        answer = self._target.link.run(f"printenv {quote(name)}")
        return None if answer.status else answer.text.removesuffix("\n")
