import os
import socket
import uuid
from contextlib import suppress

import pytest

from device_agent.adb.link import Link
from device_agent.adb.shell import Kind, Packet
from device_agent.errors import (
    CommandError,
    DisconnectedError,
    FileTooLargeError,
    MissingFileError,
    TransferError,
)
from device_agent.transport import Completed, Upload
from device_agent.virtual.rack import virtual_devices
from tests.device_agent.virtual.probing import eventually


@pytest.fixture
def link(swiftshader):
    return Link(swiftshader.adb_port, swiftshader.devices[0].serial)


@pytest.fixture
def folder(link):
    path = f"{link.root}/{uuid.uuid4().hex}"
    yield path
    link.run(f"rm -rf {path}")


def test_a_script_gives_its_status_and_both_streams(link):
    assert link.run("echo out; echo err >&2; exit 3") == Completed(3, b"out\n", b"err\n")
    assert link.run("kill -SEGV $$").status == 139


def test_input_larger_than_every_buffer_comes_back_unchanged(link):
    data = os.urandom(20 << 20)
    assert link.run("cat", stdin=data).stdout == data


def test_a_script_may_end_without_reading_its_input(link):
    assert link.run("exit 4", stdin=bytes(4 << 20)).status == 4


def test_a_shell_streams_and_a_quiet_one_reads_as_none(link):
    with link.shell("read word; echo $word; cat; exit 5") as shell:
        assert shell.read(0.01) is None
        shell.write(b"hello\n")
        assert shell.read(30) == Packet(Kind.STDOUT, b"hello\n")
        shell.close_stdin()
        assert shell.read(30).status == 5


def test_scripts_are_bounded_in_time_length_and_output(link):
    with pytest.raises(DisconnectedError, match="did not end within"):
        link.run("exec sleep 30", timeout_s=0.05)
    with pytest.raises(CommandError, match="past adb's limit"):
        link.run("#" * 70_000)
    with pytest.raises(CommandError, match="printed more than"):
        link.run("exec cat /dev/zero")


def test_many_files_go_in_one_push_and_come_back(link, folder):
    contents = {f"{folder}/a,b/{index}": os.urandom(index * 211) for index in range(400)}
    link.push([Upload(path, content, executable=True, mtime=1234) for path, content in contents.items()])
    for path in list(contents)[::57]:
        assert b"".join(link.pull(path, 1 << 20)) == contents[path]
    assert link.run(f"cd {folder}/a,b; [ -x 399 ] && stat -c %Y 399").stdout == b"1234\n"


def test_a_failed_push_names_the_file_and_is_no_disconnect(link, folder):
    uploads = [Upload(f"{folder}/{index}", bytes(1 << 16)) for index in range(300)]
    uploads.insert(5, Upload("/proc/nowhere", b"x"))
    with pytest.raises(TransferError, match="/proc/nowhere"):
        link.push(uploads)


def test_a_pull_refuses_what_is_missing_or_too_large(link, folder):
    link.push([Upload(f"{folder}/file", bytes(11))])
    with pytest.raises(FileTooLargeError):
        list(link.pull(f"{folder}/file", 10))
    for path in (folder, f"{folder}/absent"):
        with pytest.raises(MissingFileError):
            list(link.pull(path, 10))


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
