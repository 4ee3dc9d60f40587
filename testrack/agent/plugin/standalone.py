"""pytest outside a job: the first process holds the devices, and uses them or shares them with workers."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import pytest

from testrack.agent.errors import DisconnectedError
from testrack.agent.health.inventory import Inventory
from testrack.agent.health.monitor import UnavailableError
from testrack.agent.health.settings import DeviceSettings
from testrack.agent.local_devices import DeviceChoice, local_devices
from testrack.agent.plugin.messages import DeviceHandle, sendable
from testrack.agent.plugin.picker import DevicePicker
from testrack.agent.plugin.sharing import Controller, XdistWorker
from testrack.agent.transport import Transport
from testrack.core.errors import TestrackError
from testrack.core.home import home

_RETURN_POLL_S = 0.2
_RUNS_NO_TEST = ("help", "version", "markers", "collectonly", "showfixtures", "show_fixtures_per_test")


@contextmanager
def holding_devices(config: pytest.Config) -> Iterator[None]:
    plugins = config.pluginmanager
    with ExitStack() as stack:
        if hasattr(config, "workerinput"):
            worker = XdistWorker(config.workerinput)
            plugins.register(worker)
            _take_driver(worker.handles)
            picker = DevicePicker(worker.handles, worker.elsewhere)
        elif any(config.getoption(option, None) for option in _RUNS_NO_TEST):
            picker = DevicePicker(())
        else:
            try:
                handles, notes = _hold_ready(config, stack)
            except TestrackError as error:
                raise pytest.UsageError(f"testrack: {error}") from error
            plugins.register(_Header(handles, notes))
            plugins.register(Controller(handles))
            _take_driver(handles)
            picker = DevicePicker(handles)
        plugins.register(picker)
        plugins.register(_Reconnection(picker))
        yield


def _take_driver(handles: Sequence[DeviceHandle]) -> None:
    """Tests that load Vulkan themselves get their devices' driver, where those have the same one."""
    environments = [handle.link.driver_environment for handle in handles]
    if environments and all(each == environments[0] for each in environments):
        os.environ.update(environments[0])


def _hold_ready(config: pytest.Config, stack: ExitStack) -> tuple[list[DeviceHandle], list[str]]:
    """The devices that are ready, and what the user should know about the others."""
    handles: list[DeviceHandle] = []
    notes: list[str] = []
    choice = DeviceChoice(virtual=config.option.testrack_virtual)
    source = stack.enter_context(local_devices(choice, home(), notes.append))
    inventory = stack.enter_context(Inventory(source, choice.settings, home() / "profiles"))
    workdir = f"pytest {config.invocation_params.dir}"
    for device in inventory.devices():
        try:
            held = stack.enter_context(inventory.hold(device.name))
        except UnavailableError as error:
            notes.append(str(error))
        else:
            handles.append(
                DeviceHandle(name=device.name, link=sendable(held.link), facts=held.facts, workdir=workdir)
            )
    if not handles:
        raise UnavailableError("\n".join(["no device is ready.", *notes]))
    return handles, notes


class _Header:
    def __init__(self, handles: Sequence[DeviceHandle], notes: Sequence[str]) -> None:
        self._lines = [*notes, *(f"{handle.name} is {handle.facts.gpu}" for handle in handles)]

    def pytest_report_header(self) -> list[str]:
        return [f"testrack: {line}" for line in self._lines]


class _Reconnection:
    """A device that went away would fail test after test, so the next waits for it, or the session ends."""

    def __init__(self, picker: DevicePicker) -> None:
        self._picker = picker

    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        if (workspace := self._picker.current) and workspace.loss:
            workspace.loss = None
            if not _returns(workspace.link):
                item.session.shouldstop = f"{workspace.handle.name} went away, and has not come back"


def _returns(link: Transport) -> bool:
    deadline = time.monotonic() + DeviceSettings().reconnect_within
    while time.monotonic() < deadline:
        with suppress(DisconnectedError):
            link.run(":")
            return True
        time.sleep(_RETURN_POLL_S)
    return False
