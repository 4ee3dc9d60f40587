"""What the fixture gives a test, on a real virtual device."""

import itertools

import pytest

from testrack.agent.adb.link import Link
from testrack.agent.deploy.transfer import SHARED_FROM_BYTES
from testrack.agent.errors import MissingFileError
from testrack.agent.plugin.device import Device, ProgramError
from testrack.agent.plugin.messages import DeviceHandle
from testrack.agent.plugin.workspace import Workspace
from testrack.core.devices import Facts
from testrack.core.errors import InputError


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root/bin").mkdir(parents=True)
    (tmp_path / "root/bin/tool").write_text('#!/bin/sh\nprintf "<%s>" "$@" "$GIVEN"\n')
    (tmp_path / "root/bin/tool").chmod(0o755)
    return tmp_path / "root"


@pytest.fixture
def new_session(swiftshader, root, tmp_path):
    """Gives a function that starts the session's next test."""
    facts = Facts(platform="linux-x86_64", abis=("x86_64",))
    serial = swiftshader.devices[0].serial
    handle = DeviceHandle(name="one", link=Link(swiftshader.adb_port, serial), facts=facts, workdir=str(root))
    numbers = itertools.count()

    def start():
        workspace = Workspace(handle, root, tmp_path / f"blobs{next(numbers)}")
        return lambda: Device(workspace, tmp_path, timeout_s=60)

    return start


@pytest.fixture
def device(new_session):
    return new_session()()


def test_arguments_and_environment_arrive_intact(device):
    done = device.run([device.push("bin/tool"), "a b", "$(id) '*'", "", 7], env={"GIVEN": "é\n"})
    assert (done.returncode, done.stdout) == (0, "<a b><$(id) '*'><><7><é\n>")


def test_a_failure_raises_unless_it_is_expected_and_a_timeout_always_does(device):
    failing = ["sh", "-c", "echo why >&2; exit 3"]
    with pytest.raises(ProgramError, match=r"Exit status 3\.\nwhy"):
        device.run(failing)
    assert device.run(failing, check=False).returncode == 3
    with pytest.raises(ProgramError, match=r"Timed out after 0\.1 s"):
        device.run(["sleep", 600], timeout=0.1, check=False)


def test_outputs_outlive_a_push_but_not_their_test(new_session):
    next_test = new_session()
    device = next_test()
    device.run(["sh", "-c", "echo 1 >out"])
    device.push("bin")
    assert device.pull("out").read_text() == "1\n"
    with pytest.raises(MissingFileError):
        next_test().pull("out")


def test_a_later_session_sees_only_what_it_pushes_and_that_does_not_travel_again(new_session, swiftshader):
    def arrivals():
        manifests = (swiftshader.devices[0].disk / "testrack/cache").glob("*/manifest")
        return {manifest: manifest.stat().st_ctime_ns for manifest in manifests}

    new_session()().push("bin")
    before = arrivals()
    device = new_session()()
    assert device.run("bin/tool", check=False).returncode == 127
    device.push("bin")
    assert device.run("bin/tool").stdout == "<>"
    assert arrivals() == before != {}


@pytest.mark.parametrize("size", [3, SHARED_FROM_BYTES])
def test_a_push_replaces_what_changed_on_either_side(device, tmp_path, size):
    outside = tmp_path / "my input"
    for content in (b"a" * size, b"b" * size, b"b" * size):
        outside.write_bytes(content)
        assert device.push(outside) == "my input"
        assert device.pull("my input").read_bytes() == content
        device.run(["sh", "-c", "echo damage >'my input'"])
    assert device.pull(device.push(outside, to="deep/er")).read_bytes() == content
    assert device.push(outside, to="deep/") == "deep/my input"


@pytest.mark.parametrize(
    ("source", "to", "words"),
    [("bin/absent", None, "there is no file at"), ("bin", "../x", "inside"), ("bin", "/x", "inside")],
)
def test_a_push_that_cannot_work_says_why(device, source, to, words):
    with pytest.raises(InputError, match=words):
        device.push(source, to)
