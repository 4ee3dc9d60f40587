import os
import time

import pytest

from testrack.agent.health.monitor import UnavailableError
from testrack.agent.health.probe import probe
from testrack.agent.health.recovery import canary, sweep
from testrack.core.devices import State
from tests.agent.virtual.probing import eventually

BROKEN_UNTIL_REBOOT = "! cat /data/local/tmp/android/until-reboot"


def leave_running(phone, name, script="sleep 300 & exec sleep 300"):
    """Start a process group as a test does, and give its id."""
    scratch = f"{phone.link.root}/run/{name}"
    start = f"mkdir -p {scratch}; trap '' HUP; set -m; ({script}) </dev/null >/dev/null 2>&1 &"
    return int(phone.link.run(f"{start} echo $! | tee {scratch}/pgid").stdout)


def is_running(phone, group):
    return phone.link.run(f"kill -0 -{group}").status == 0


def test_the_first_hold_ends_leftovers_even_those_without_a_leader(phone, watch_phone):
    groups = [leave_running(phone, "led"), leave_running(phone, "orphans", "sleep 300 &")]
    inventory = watch_phone()
    assert all(is_running(phone, group) for group in groups)
    with inventory.hold("tern"):
        eventually(lambda: not any(is_running(phone, group) for group in groups))
        assert not (phone.device.disk / "testrack/run").exists()


def test_a_sweep_spares_a_group_that_reuses_an_old_id(phone):
    group = leave_running(phone, "old")
    os.utime(phone.device.disk / "testrack/run/old/pgid", (0, time.time() - 3600))
    phone.link.run(f"cd {phone.link.root}/run; mkdir a b; echo 1 >a/pgid; echo >b/pgid")
    sweep(phone.link)
    assert phone.link.run(f"kill -KILL -{group}").status == 0


def test_after_a_fault_a_device_is_swept_and_returns(phone, watch_phone):
    inventory = watch_phone()
    with inventory.hold("tern") as held:
        group = leave_running(phone, "hung")
        held.fault("VK_ERROR_DEVICE_LOST")
        assert held.reason_to_stop() == "VK_ERROR_DEVICE_LOST"
        assert inventory.device.health.state == State.WAITING
    inventory.reaches(State.READY)
    eventually(lambda: not is_running(phone, group))


def test_a_failed_canary_means_quarantine_until_it_passes(phone, watch_phone):
    inventory = watch_phone(canary=BROKEN_UNTIL_REBOOT)
    phone.write("until-reboot", "the GPU is wedged")
    with inventory.hold("tern") as held:
        held.fault("a deploy failed")
    inventory.reaches(
        State.QUARANTINED, "a deploy failed; the canary fails: exit status 1: the GPU is wedged"
    )
    with pytest.raises(UnavailableError, match="quarantined"), inventory.hold("tern"):
        pass
    assert "reboot" not in phone.calls()
    (phone.folder / "until-reboot").unlink()
    inventory.reaches(State.READY)


def test_a_reboot_is_tried_where_allowed(phone, watch_phone):
    inventory = watch_phone(canary=BROKEN_UNTIL_REBOOT, allow_reboot=True)
    phone.write("until-reboot", "")
    with inventory.hold("tern") as held:
        held.fault("device lost")
    inventory.reaches(State.READY)
    assert phone.calls().count("reboot") == 1
    assert {health.state for health in inventory.seen} == {State.READY, State.WAITING}


def test_a_driver_that_has_lost_its_gpu_fails_the_canary(phone):
    phone.write("vkjson", '{"devices": []}')
    failure = canary(phone.link, probe(phone.link).facts, None, ask_gpu=True)
    assert failure == "the Vulkan driver no longer answers"


def test_a_dead_driver_gets_one_reboot_and_then_quarantine(phone, watch_phone):
    inventory = watch_phone(allow_reboot=True)
    phone.write("vkjson", "{}")
    with inventory.hold("tern") as held:
        held.fault("device lost")
    inventory.reaches(State.QUARANTINED, "the Vulkan driver no longer answers")
    assert phone.calls().count("reboot") == 1


def test_a_phone_waits_for_charge_and_a_little_more(phone, watch_phone):
    phone.set_battery(percent=19)
    inventory = watch_phone()
    assert inventory.device.health.state == State.WAITING
    phone.set_battery(percent=22)
    inventory.reaches(State.WAITING, "charging: the battery is at 22%")
    phone.set_battery(percent=25)
    inventory.reaches(State.READY)


def test_heat_first_spoils_timings_and_then_stops_the_work(phone, watch_phone):
    inventory = watch_phone()
    with inventory.hold("tern") as held:
        assert not held.is_hot()
        phone.set_thermal(status=2)
        eventually(held.is_hot)
        assert held.reason_to_stop() is None
        phone.set_thermal(status=2, skin_c=48)
        eventually(held.reason_to_stop)
    inventory.reaches(State.WAITING, "cooling: the temperature is 48")
    phone.set_thermal()
    inventory.reaches(State.READY)


def test_a_held_phone_is_asked_no_more_often_than_the_settings_say(phone, watch_phone):
    with watch_phone(check_every="1h").hold("tern") as held:
        phone.set_battery(percent=1)
        assert held.reason_to_stop() is None


def test_the_wait_for_cooling_is_bounded(phone, watch_phone):
    phone.set_thermal(status=3)
    inventory = watch_phone(max_wait="100ms")
    inventory.reaches(State.QUARANTINED, "still cooling")
    phone.set_thermal()
    inventory.reaches(State.READY)


def test_a_booting_phone_is_waited_for(phone, watch_phone):
    phone.set_properties({"sys.boot_completed": ""})
    (phone.folder / "battery").unlink()
    inventory = watch_phone()
    assert (inventory.device.health.reason, phone.calls()) == ("booting", [])
    phone.set_properties({})
    inventory.reaches(State.READY)
    assert inventory.device.facts.profile
