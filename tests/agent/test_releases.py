"""The same day's work on each release of Android."""

from pathlib import Path

import pytest

from testrack.agent.adb.link import Link
from testrack.agent.deploy.transfer import SHARED_FROM_BYTES
from testrack.agent.errors import TransferError
from testrack.agent.health.inventory import Inventory, Source
from testrack.agent.health.settings import DeviceSettings
from testrack.agent.plugin.device import Device, ProgramError
from testrack.agent.plugin.messages import DeviceHandle
from testrack.agent.plugin.workspace import Workspace
from testrack.agent.transport import Upload
from testrack.core.devices import State
from tests.agent.android import virtual_phone
from tests.agent.releases import ANDROID_9, RELEASES, running
from tests.agent.virtual.probing import eventually

FAULTY = Path(__file__).with_name("execution") / "faulty.cpp"
MODEL = b"m" * SHARED_FROM_BYTES
STRAYS = """
for name in a b; do setsid sh -c "echo \\$\\$ >$name; exec sleep 60" & done
until [ -s a -a -s b ]; do sleep 0.01; done; cat a b
"""


@pytest.fixture(scope="module")
def phone(tmp_path_factory):
    with virtual_phone(tmp_path_factory.mktemp("phone")) as phone:
        yield phone


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_deploy_run_crash_pull_and_recover(phone, release, compile_cpp, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (tmp_path / "model").write_bytes(MODEL)
    with (
        running(phone, release, compile_cpp) as port,
        Inventory(Source(port), DeviceSettings(), tmp_path, name_of=lambda _: "tern") as inventory,
    ):
        with inventory.hold("tern") as held:
            facts, health = held.facts, inventory.devices()[0].health
            assert (facts.api, facts.driver, health.temperature_c) == (release.api, "adreno", 28)
            handle = DeviceHandle(name="tern", link=held.link, facts=facts, workdir=str(release))
            device = Device(Workspace(handle, tmp_path, tmp_path / "blobs"), tmp_path, timeout_s=60)

            program = device.push(compile_cpp(FAULTY, "-g"), to="out/bin/")
            assert device.run(program).stdout == "max error: 0.0\n"
            with pytest.raises(ProgramError, match=r"(?s)Crashed with SIGSEGV.* in main at .*faulty\.cpp"):
                device.run([program, "segfault"])
            assert device.pull(device.push("model", to="data/deep/")).read_bytes() == MODEL

            one, two = device.run(["sh", "-c", STRAYS]).stdout.split()
            eventually(lambda: not held.link.run(f"cat /proc/{one}/cmdline /proc/{two}/cmdline").stdout)

            held.fault("a deploy failed")
        eventually(lambda: inventory.devices()[0].health.state is not State.WAITING)
        assert inventory.devices()[0].health.state is State.READY


def test_the_stand_in_refuses_what_android_9_does(phone, compile_cpp):
    with running(phone, ANDROID_9, compile_cpp) as port:
        link, folder = Link(port, phone.device.serial), "/data/local/tmp/android"
        with pytest.raises(TransferError, match="new/b: secure_mkdirs failed"):
            link.push([Upload(f"{folder}/a", b"1"), Upload(f"{folder}/new/b", bytes(1 << 20))])
        assert link.run(f"cd {folder}; ln -s a link; grep -lz 1 a link").stdout == b"a\0link\0"
        with pytest.raises(TransferError, match="Permission denied"):
            list(link.pull(f"{folder}/link", 1))
