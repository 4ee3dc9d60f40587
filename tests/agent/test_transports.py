"""What every transport promises of scripts and files. Programs are in execution/test_process.py."""

import os
import uuid

import pytest

from testrack.agent.errors import (
    CommandError,
    DisconnectedError,
    FileTooLargeError,
    MissingFileError,
    TransferError,
)
from testrack.agent.transport import Completed, Upload


@pytest.fixture
def link(transport):
    return transport


@pytest.fixture
def folder(link):
    path = f"{link.root}/{uuid.uuid4().hex}"
    link.run(f"mkdir -p {path}/a,b")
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


def test_scripts_are_bounded_in_time_and_output(link):
    with pytest.raises(DisconnectedError, match="did not end within"):
        link.run("exec sleep 30", timeout_s=0.05)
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


def test_a_push_replaces_a_link_and_leaves_its_target_alone(link, folder):
    link.push([Upload(f"{folder}/shared", b"kept")])
    link.run(f"ln -s {folder}/shared {folder}/file")
    link.push([Upload(f"{folder}/file", lambda: iter([b"n", b"ew"]))])
    assert link.run(f"cat {folder}/shared {folder}/file").stdout == b"keptnew"


def test_the_device_has_its_one_driver_and_none_of_our_secrets(link):
    summary = link.run("vulkaninfo --summary").text
    assert ("SwiftShader" in summary, summary.count("deviceName")) == (True, 1)
    assert "PYTEST_CURRENT_TEST" in os.environ
    assert "PYTEST_" not in link.run("env").text
