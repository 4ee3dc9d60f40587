from contextlib import ExitStack

import pytest

from testrack.agent.adb.link import Link
from testrack.agent.health.inventory import Inventory, Source
from testrack.agent.health.settings import DeviceSettings
from tests.agent.android import virtual_phone
from tests.agent.virtual.probing import eventually


class Watched(Inventory):
    """Of one device. `seen` has its health at each change."""

    def __init__(self, port, settings, cache, names):
        links = names and {name: Link(port, serial) for serial, name in names.items()}
        super().__init__(Source(port, links), settings, cache, on_change=self._note)
        self.seen = []

    def _note(self):
        self.seen += [device.health for device in self.devices()]

    @property
    def device(self):
        (device,) = self.devices()
        return device

    def reaches(self, state, reason=""):
        def is_there():
            return any(each.health.state == state and reason in each.health.reason for each in self.devices())

        eventually(is_there)


@pytest.fixture(scope="module")
def _phone(tmp_path_factory):
    with virtual_phone(tmp_path_factory.mktemp("phone")) as phone:
        yield phone


@pytest.fixture
def phone(_phone):
    eventually(lambda: _phone.device.serial in _phone.rack.server.online())
    _phone.reset()
    return _phone


@pytest.fixture
def watch(tmp_path, monkeypatch):
    """Starts an inventory of an adb server. All of a test's inventories share their cache and locks."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    with ExitStack() as stack:

        def start(port, names=None, **settings):
            settings = DeviceSettings(**{"check_every": 0.05} | settings)
            return stack.enter_context(Watched(port, settings, tmp_path / "profiles", names))

        yield start


@pytest.fixture
def watch_phone(watch, phone):
    return lambda **settings: watch(phone.rack.adb_port, {phone.device.serial: "tern"}, **settings)
