import psutil
import pytest

from testrack.agent.adb import link as link_module
from testrack.agent.adb import liveness
from testrack.agent.adb.link import Link
from testrack.agent.adb.shell import Packet, PacketId
from testrack.agent.errors import DisconnectedError
from testrack.agent.virtual.rack import virtual_devices
from tests.agent.adb.counting import counting
from tests.end_to_end.desk import eventually


@pytest.fixture(autouse=True)
def eager_pings(monkeypatch):
    monkeypatch.setattr(liveness, "QUIET_S", 0)


def test_a_quiet_script_on_a_device_that_answers_is_left_alone(swiftshader):
    with (
        counting(swiftshader.adb_port) as relay,
        Link(relay.port, swiftshader.devices[0].serial).shell("cat") as shell,
    ):
        eventually(lambda: shell.read(0.01) is None and relay.round_trips > 3)
        shell.write(b"here")
        assert eventually(lambda: shell.read(0)) == Packet(PacketId.STDOUT, b"here")


def test_a_frozen_device_is_lost_though_its_connection_stays_open(tmp_path, monkeypatch):
    monkeypatch.setattr(link_module, "PING_TIMEOUT_S", 0.2)
    others = set(psutil.Process().children(recursive=True))
    with virtual_devices({"swiftshader": 1}, tmp_path) as rack:
        [adbd] = [each for each in set(psutil.Process().children(recursive=True)) - others if is_adbd(each)]
        with Link(rack.adb_port, rack.devices[0].serial).shell("sleep 600") as shell:
            adbd.suspend()
            with pytest.raises(DisconnectedError, match="no answer") as frozen:
                shell.read(120)
    assert not frozen.value.server_down


def is_adbd(process):
    try:
        return process.name() == "adbd"
    except psutil.NoSuchProcess:
        return False
