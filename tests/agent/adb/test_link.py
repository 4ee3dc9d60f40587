"""What is particular to adb. What all transports share is in ../test_transports.py."""

import socket
from contextlib import suppress
from dataclasses import replace

import pytest

from testrack.agent.adb.link import Link
from testrack.agent.adb.shell import Packet, PacketId
from testrack.agent.errors import CommandError, DisconnectedError
from testrack.agent.execution.process import start
from testrack.agent.virtual.rack import virtual_devices
from tests.agent.execution.test_process import alive, run
from tests.agent.virtual.probing import eventually


@pytest.fixture
def link(swiftshader):
    return Link(swiftshader.adb_port, swiftshader.devices[0].serial)


def test_a_shell_streams_and_a_quiet_one_reads_as_none(link):
    with link.shell("read word; echo $word; cat; exit 5") as shell:
        assert shell.read(0.01) is None
        shell.write(b"hello\n")
        assert shell.read(30) == Packet(PacketId.STDOUT, b"hello\n")
        shell.close_stdin()
        assert shell.read(30).status == 5


def test_a_script_past_the_limit_is_refused(link):
    with pytest.raises(CommandError, match="past adb's limit"):
        link.run("#" * 70_000)


def test_gtest_settings_of_the_device_are_cleared(make_target):
    class Preset(Link):
        def shell(self, script):
            return super().shell(f"export GTEST_SHARD_INDEX=1 GTEST_FILTER='a b' OTHER=kept; {script}")

    target = make_target()
    target = replace(target, link=Preset(target.link.port, target.link.serial))
    output, _ = run(target, ["sh", "-c", "echo $GTEST_SHARD_INDEX $GTEST_FILTER $OTHER"])
    assert output == b"kept\n"


def test_a_lost_connection_ends_the_program(make_target):
    target = make_target()
    with start(target, ["sh", "-c", "trap '' HUP; echo $$; sleep 99"], {}, timeout_s=99) as process:
        pid = next(filter(None, process.output()))
        assert pid.strip() in target.link.run(f"cat {target.link.root}/run/*/pgid").stdout.split()
        process._running._shell._connection.conn.shutdown(socket.SHUT_RDWR)
        eventually(lambda: not alive(target, pid), timeout_s=30)


def is_reachable(link):
    with suppress(DisconnectedError):
        return link.run("true").status == 0


def test_a_lost_device_is_told_from_a_dead_server(tmp_path):
    with virtual_devices({"swiftshader": 1}, tmp_path) as rack:
        link = Link(rack.adb_port, rack.devices[0].serial)
        with link.shell("sleep 60") as shell, pytest.raises(DisconnectedError) as lost:
            rack.devices[0].service.kill()
            shell.read(30)
        eventually(lambda: is_reachable(link))
        with link.shell("sleep 60") as shell, pytest.raises(DisconnectedError) as restarted:
            rack.server.service.kill()
            shell.read(30)
    assert not lost.value.server_down
    assert restarted.value.server_down

    with socket.socket() as unanswered, pytest.raises(DisconnectedError) as down:
        unanswered.bind(("127.0.0.1", 0))
        Link(unanswered.getsockname()[1], "any").run("true")
    assert down.value.server_down
