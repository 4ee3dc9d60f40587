import re
import threading
from dataclasses import replace

import pytest

from testrack.agent.assumptions import doctor, trial
from testrack.agent.assumptions.doctor import examine_devices
from testrack.agent.health.inventory import Source
from testrack.agent.health.lock import DeviceLock
from testrack.agent.health.settings import DeviceSettings
from testrack.agent.local_devices import DeviceChoice, local_devices
from testrack.core.errors import InputError
from tests.agent.android import virtual_phone
from tests.agent.releases import ANDROID_9, NEWEST, running

FAULTY_SHELL = """
quietly() { wait "$@" 2>/dev/null; }
all_but_exit() { [ "$2" = EXIT ] || trap "$@"; }
alias wait=quietly trap=all_but_exit
case $(cat /proc/$$/cmdline) in *"| { "cat*) exec 9>&1; sh() { command sh "$@" >&9; } ;; esac
grep() { :; }
readlink() { :; }
logcat() { command logcat "$@" | sed '/from the doctor/d'; }
"""


@pytest.fixture(scope="module")
def phone(tmp_path_factory):
    with virtual_phone(tmp_path_factory.mktemp("phone")) as phone:
        yield phone


@pytest.fixture
def examine(tmp_path, monkeypatch):
    """Gives the report, and the assumptions in it that failed."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))

    def run(port, pattern="*"):
        shown = []
        is_sound = examine_devices(pattern, Source(port), DeviceSettings(), tmp_path, shown.append)
        (text,) = shown
        failed = re.findall(r"^FAILED +([^:\n]+)", text, re.MULTILINE)
        assert is_sound == (not failed)
        return text, failed

    return run


@pytest.fixture
def only(monkeypatch, phone):
    """Puts other assumptions in place of most."""
    phone.reset()
    return lambda **assumptions: monkeypatch.setattr(doctor, "assumptions_of", lambda _: assumptions)


@pytest.mark.parametrize("release", [ANDROID_9, NEWEST], ids=str)
def test_a_sound_phone_passes_and_keeps_nothing(phone, examine, release, compile_cpp):
    with running(phone, release, compile_cpp) as port:
        text, failed = examine(port)
    assert failed == [], text
    for words in (f"API {release.api}", "MIRBSD KSH", "toybox", "crash buffer", "Adreno (TM) 740"):
        assert words in text
    assert [path.name for path in (phone.device.disk / "testrack").rglob("*")] == ["run"]


def test_so_does_a_host_with_its_own_shell_and_tools(tmp_path, tmp_path_factory, monkeypatch):
    shown, temporary = [], tmp_path_factory.mktemp("temporary")
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    with local_devices(DeviceChoice(virtual="swiftshader", direct=True), tmp_path, shown.append) as source:
        assert examine_devices("swiftshader", source, DeviceSettings(), tmp_path, shown.append), shown
    assert not list(temporary.iterdir())


def test_each_fault_fails_its_own_assumption_and_nothing_personal_is_shown(phone, examine, compile_cpp):
    release = replace(NEWEST, prelude=FAULTY_SHELL, tombstone_ids="pid=%1$d")
    with running(phone, release, compile_cpp) as port:
        phone.set_properties(
            {"ro.serialno": "TERN77", "persist.owner": "private", "ro.product.cpu.abilist": ""}
        )
        phone.write("battery", "  level: 80\n  serial: private\n")
        phone.log("a private app crashed", buffer="crash")
        phone.write("vkjson", f"no report for TERN77 at {phone.device.serial}")
        (phone.folder / "thermalservice").unlink()
        text, failed = examine(port)
    assert failed == [
        "Its version, ABIs, memory and free storage can be read",
        "A large file can be linked, copied and pulled",
        "The shell names the signal that ended a program",
        "The shell runs its EXIT trap if a program cannot start",
        "A program can open /proc/self/fd/1 behind `| cat`",
        "Children that leave the process group end with the program",
        "A pushed native program runs",
        "The battery can be read",
        "The thermal service can be read",
        "logcat gives a process's lines since its start",
        "A crash leaves a backtrace in the crash buffer",
        "The Vulkan driver gives a report",
    ], text
    assert "$ dumpsys thermalservice\n  stderr | Can't find service: thermalservice\n  status 0\n" in text
    assert "$ cmd gpu vkjson\n  stdout | no report for SERIAL at SERIAL\n" in text
    assert "DEBUG   : pid=" in text
    assert not re.search("private|TERN77|localfilesystem", text)


def test_it_goes_on_after_a_hang_or_an_answer_that_nobody_foresaw(phone, examine, only, monkeypatch):
    over = threading.Event()
    monkeypatch.setattr(trial, "STEP_S", 0.01)
    only(hangs=lambda _: over.wait(), surprises=lambda _: int("many"))
    text, failed = examine(phone.rack.adb_port)
    over.set()
    assert failed == ["hangs", "surprises"]
    assert "hangs: there was no answer within 0.01 s" in text
    assert "ok      The Vulkan driver gives a report" in text


def test_it_holds_the_lock_and_leaves_a_locked_phone_alone(phone, examine, only):
    other = DeviceLock()
    phone.set_properties({"ro.serialno": "TERN77"})
    only(lock=lambda _: f"taken by another: {other.take('TERN77')}")
    assert "taken by another: False" in examine(phone.rack.adb_port)[0]
    assert other.take("TERN77")
    text, failed = examine(phone.rack.adb_port)
    other.release()
    assert failed == ["It answers, and its lock is free"]
    assert "another Testrack process is using it" in text
    assert len(phone.calls()) == 1


def test_a_pattern_matches_the_name_the_driver_or_the_gpu(phone, examine, only):
    only()
    for pattern in (phone.device.serial.upper(), " adr?no ", "(TM) 740"):
        assert "Tern 8" in examine(phone.rack.adb_port, pattern)[0]
    with pytest.raises(InputError, match=f'matches "mali"; the devices are {phone.device.serial}$'):
        examine(phone.rack.adb_port, "mali")
