"""Gives each test of one process a device that meets its markers."""

from collections.abc import Sequence

import pytest

from testrack.agent.plugin.device import Device
from testrack.agent.plugin.markers import demand_of
from testrack.agent.plugin.messages import DeviceHandle
from testrack.agent.plugin.workspace import Workspace

RUN_TIMEOUT_S = 300


class DevicePicker:
    """A plugin. `handles` are this process's alone; `elsewhere` are those to which xdist may send a test."""

    def __init__(
        self,
        handles: Sequence[DeviceHandle],
        elsewhere: Sequence[DeviceHandle] = (),
        run_timeout_s: float = RUN_TIMEOUT_S,
    ) -> None:
        self._handles = handles
        self._elsewhere = elsewhere
        self._run_timeout_s = run_timeout_s
        self._workspaces: dict[str, Workspace] = {}
        self.current: Workspace | None = None
        """That of the running test, once it has asked for its device."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> None:
        self.current = None
        demand = demand_of(item)
        if not demand.able(self._handles):
            reasons = filter(None, map(demand.objection, (*self._handles, *self._elsewhere)))
            item.add_marker(pytest.mark.skip(reason="; ".join(sorted(reasons))))

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if mistake := demand_of(item).mistake:
            pytest.fail(mistake, pytrace=False)

    @pytest.fixture
    def device(self, request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Device:
        """A device that meets the test's markers: `push`, `run`, `pull`, `name` and `profile`."""
        handle = demand_of(request.node).able(self._handles)[0]
        if handle.name not in self._workspaces:
            root = request.config.invocation_params.dir
            self._workspaces[handle.name] = Workspace(handle, root, tmp_path_factory.mktemp("blobs"))
        self.current = self._workspaces[handle.name]
        request.node.user_properties.append(("device", handle.name))
        return Device(self.current, tmp_path_factory.getbasetemp(), self._run_timeout_s)
