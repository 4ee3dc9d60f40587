"""pytest in a job: it lists its tests to the agent, then runs those that the agent asks for, one by one."""

import faulthandler
import os
import socket
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import TextIO

import pytest

from testrack.agent.execution.runner import cut_off
from testrack.agent.plugin.device import ProgramError
from testrack.agent.plugin.markers import demand_of
from testrack.agent.plugin.messages import DUMP_AND_DIE, Opening, RunTest
from testrack.agent.plugin.picker import DevicePicker
from testrack.agent.plugin.relay import Relay
from testrack.agent.plugin.reports import attempt_of, skip_reason, went_wrong
from testrack.core.log import MESSAGE_LIMIT_BYTES
from testrack.core.outcomes import Outcome
from testrack.core.wire.events import Attempt, Listed

_UNCOLLECTED = "pytest did not collect the test this time; give it an id that is the same in every process."


@contextmanager
def serving(config: pytest.Config) -> Iterator[None]:
    """The option's value is the number of a socket, on which each message is a line."""
    config.option.numprocesses = 0
    faulthandler.register(DUMP_AND_DIE, os.dup(sys.stderr.fileno()), chain=True)
    with (
        socket.socket(fileno=int(config.option.testrack_job)) as line,
        line.makefile("rw", encoding="utf-8") as channel,
    ):
        line.set_inheritable(False)
        opening = Opening.model_validate_json(channel.readline())
        picker = DevicePicker([opening.handle], run_timeout_s=opening.timeout_s)
        config.pluginmanager.register(picker)
        relay = Relay(opening.handle.trace_channel)
        config.pluginmanager.register(_Job(channel, picker, relay, f"{config.invocation_params.dir}/"))
        yield


class _Job:
    def __init__(self, channel: TextIO, picker: DevicePicker, relay: Relay, root: str) -> None:
        self._channel = channel
        self._picker = picker
        self._pid = os.getpid()
        self._relay = relay
        self._root = root
        """Differs from process to process, so it must be in no name or message."""
        self._skipped_files: dict[str, str] = {}
        self._reports: list[pytest.TestReport] = []
        self._error: ProgramError | None = None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """A file that skips itself counts as one skipped test, or nothing would show that it is there."""
        if report.skipped:
            self._skipped_files[report.nodeid] = skip_reason(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed:
            raise session.Interrupted("errors during collection")
        items = {item.nodeid.replace(self._root, ""): item for item in session.items}
        demands = {test: demand_of(item) for test, item in items.items()}
        self._send(
            Listed(
                tests=(*items, *self._skipped_files),
                needs_shaders={test: each.shaders for test, each in demands.items() if each.shaders},
                needs_features={test: each.features for test, each in demands.items() if each.features},
            )
        )
        for turn in map(RunTest.model_validate_json, self._channel):
            if turn.test in items:
                attempt = self._run(turn.test, items[turn.test], items.get(turn.following or ""))
            else:
                attempt = self._uncollected(turn.test)
            message = attempt.message.replace(self._root, "").encode(errors="backslashreplace")
            text = message[:MESSAGE_LIMIT_BYTES].decode(errors="ignore")
            self._send(attempt.model_copy(update={"message": text}))
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[object]) -> Generator[None, object, object]:
        value = yield
        if fixturedef.scope != "function":
            self._relay.share()
        return value

    def pytest_exception_interact(self, call: pytest.CallInfo[object]) -> None:
        if call.excinfo and isinstance(call.excinfo.value, ProgramError):
            self._error = call.excinfo.value

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """What a test does after it has lost its device says nothing about it."""
        if not (self._picker.current and self._picker.current.loss):
            self._reports.append(report)
        texts = [text for title, text in report.sections if title.endswith(report.when)]
        if went_wrong(report):
            texts.append(report.longreprtext)
        for text in texts:
            print(text, flush=True)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_report_teststatus(self) -> Generator[None, tuple[str, str, str], tuple[str, str, str]]:
        """No dots of progress in the tests' logs."""
        category, _, _ = yield
        return category, "", ""

    def _run(self, test: str, item: pytest.Item, following: pytest.Item | None) -> Attempt:
        self._reports, self._error = [], None
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        attempt = attempt_of(test, self._reports, self._error)
        workspace = self._picker.current
        if workspace and workspace.loss and not attempt.outcome.is_failure:
            return cut_off(test, workspace.loss, b"")
        return attempt

    def _uncollected(self, test: str) -> Attempt:
        if reason := self._skipped_files.get(test) or self._skipped_files.get(test.partition("::")[0]):
            return Attempt(test=test, outcome=Outcome.SKIPPED, message=reason)
        return Attempt(test=test, outcome=Outcome.NOT_RUN, message=_UNCOLLECTED)

    def _send(self, event: Listed | Attempt) -> None:
        if os.getpid() != self._pid:  # A test's forked child has returned into pytest.
            os._exit(1)
        print(event.model_dump_json(), file=self._channel, flush=True)
