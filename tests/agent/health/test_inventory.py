import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from adbutils import AdbClient

from testrack.agent.adb.connection import ask
from testrack.agent.health.inventory import Inventory, Source, survey
from testrack.agent.health.monitor import UnavailableError
from testrack.agent.health.settings import DeviceSettings
from testrack.agent.virtual.adb_server import adb_server
from testrack.core.devices import State
from tests.agent.virtual.probing import eventually

MESSAGE = struct.Struct("<4s4I4s")
AUTH_PUBLIC_KEY = 3


@pytest.fixture
def server(tmp_path):
    """An adb server that no rack looks after."""
    with adb_server(tmp_path) as server:
        yield server


@pytest.fixture
def address(phone):
    """The phone's adbd, as a loopback address."""
    device = AdbClient("127.0.0.1", phone.rack.adb_port).device(phone.device.serial)
    return f"127.0.0.1:{device.forward_port(5555)}"


@pytest.fixture
def locked_address():
    """A phone whose owner never allows debugging: it answers each signature with a new challenge."""
    challenge = MESSAGE.pack(b"AUTH", 1, 0, 20, 0, bytes(~byte & 255 for byte in b"AUTH")) + bytes(20)

    def serve():
        with suppress(OSError, struct.error), listener.accept()[0] as peer:
            while True:
                _, kind, _, length, *_ = MESSAGE.unpack(peer.recv(MESSAGE.size, socket.MSG_WAITALL))
                peer.recv(length, socket.MSG_WAITALL)
                if kind != AUTH_PUBLIC_KEY:
                    peer.sendall(challenge)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"


def test_a_device_is_followed_as_it_comes_and_goes(watch, server, address, phone):
    inventory = watch(server.port, reconnect_within="100ms", check_every="1h")
    assert inventory.devices() == []
    ask(server.port, f"connect:{address}")
    inventory.reaches(State.READY)
    phone.device.service.kill()
    inventory.reaches(State.GONE)
    assert inventory.device.facts.model == "Tern 8"


def test_an_address_stays_connected_through_a_restart_of_the_server(watch, server, address):
    inventory = watch(server.port, connect=address)
    with inventory.hold(address) as held:
        server.service.kill()
        held.fault("the server died")
    eventually(lambda: server.service.revive() or inventory.device.health.state == State.READY)
    with inventory.hold(address) as held:
        assert held.link.run("getprop ro.soc.model").stdout == b"SM8550\n"


def test_unusable_devices_are_explained_beside_a_healthy_one(watch, server, address, locked_address):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        absent = f"127.0.0.1:{unanswered.getsockname()[1]}"
        devices = watch(server.port, connect=[address, locked_address, absent]).devices()
    health = {device.name: device.health for device in devices}
    assert health[address].state == State.READY
    assert health[locked_address].state == State.UNUSABLE
    assert health[locked_address].reason.startswith("unauthorized: unlock it")
    assert health[absent].state == State.GONE
    assert "refused" in health[absent].reason


def test_only_named_devices_are_touched(watch, phone):
    inventory = watch(phone.rack.adb_port, {"another": "another"})
    assert (inventory.device.health.state, phone.calls()) == (State.GONE, [])
    with pytest.raises(UnavailableError, match="no device named"):
        inventory.hold(phone.device.serial)


def test_a_phone_that_is_in_use_is_taken_when_free(watch, server, address, tmp_path):
    settings = DeviceSettings(connect=address)
    with Inventory(Source(server.port), settings, tmp_path / "profiles") as first:
        second = watch(server.port)
        assert "in use by another" in second.device.health.reason
        assert second.device.facts == first.devices()[0].facts
        assert survey(Source(server.port), settings, tmp_path)[0].health.state == State.WAITING
    second.reaches(State.READY)


def test_a_process_that_wants_every_device_gets_none_while_another_does(watch, server, address, phone):
    watch(server.port, connect=address, check_every="1h")
    phone.set_properties({"ro.serialno": "ONE-THAT-THE-FIRST-HAS-NOT-SEEN"})
    assert "in use by another" in watch(server.port).device.health.reason


def test_a_look_keeps_no_device_from_a_run(watch, server, address, tmp_path):
    with Inventory(
        Source(server.port), DeviceSettings(connect=address, check_every="1h"), tmp_path, read_only=True
    ):
        watch(server.port).reaches(State.READY)


def test_a_second_holder_waits_for_the_first(watch_phone):
    inventory = watch_phone()
    events = []

    def use():
        with inventory.hold("tern") as held:
            events.append("in")
            held.link.run("sleep 0.05")
            events.append("out")

    with ThreadPoolExecutor() as pool:
        for each in [pool.submit(use) for _ in range(3)]:
            each.result()
    assert events == ["in", "out"] * 3
