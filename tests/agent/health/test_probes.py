import json
import platform

import pytest

from testrack.agent.adb.link import Link
from testrack.agent.health.inventory import Source, survey
from testrack.agent.health.probe import probe
from testrack.agent.health.settings import DeviceSettings
from testrack.agent.virtual.rack import virtual_devices
from testrack.core.devices import State
from testrack.core.errors import InputError
from tests.agent.adb.counting import counting
from tests.agent.android import VKJSON
from tests.agent.virtual.probing import eventually


def test_like_linux_devices_have_equal_facts_and_a_warm_probe_is_one_round_trip(tmp_path):
    with virtual_devices({"swiftshader": 2, "lavapipe": 1}, tmp_path) as rack:
        lavapipe, one, two = survey(
            Source(rack.adb_port, rack.links), DeviceSettings(), tmp_path / "profiles"
        )
    assert one.facts == two.facts
    assert (one.name, one.health.state) == ("swiftshader-1", State.READY)
    assert (one.facts.platform, one.facts.api) == (f"linux-{platform.machine()}", None)
    assert (one.facts.driver, lavapipe.facts.driver) == ("swiftshader", "lavapipe")
    assert one.facts.memory_bytes > 0 < one.health.storage_free_bytes

    with virtual_devices({"swiftshader": 1}, tmp_path) as rack, counting(rack.adb_port) as relay:
        source = Source(relay.port, {"swiftshader-1": Link(relay.port, rack.devices[0].serial)})
        (again,) = survey(source, DeviceSettings(), tmp_path / "profiles")
        assert (again.facts, relay.round_trips) == (one.facts, 1)


def test_a_new_linux_driver_is_noticed(tmp_path):
    overlay = tmp_path / "overlay"
    overlay.mkdir()
    with virtual_devices({"swiftshader": 1}, tmp_path, overlay=overlay) as rack:
        # The host's driver is read-only, so the manifest is made to read as naming a file of ours.
        (overlay / "sed").write_text("echo /data/local/tmp/driver.so")
        (overlay / "sed").chmod(0o755)
        for update, reports in (("echo 1 >", 1), (":", 1), ("echo 2 >>", 2)):
            Link(rack.adb_port, rack.devices[0].serial).run(f"{update} /data/local/tmp/driver.so")
            survey(Source(rack.adb_port), DeviceSettings(), tmp_path / "profiles")
            assert len(list((tmp_path / "profiles").iterdir())) == reports


def test_a_linux_board_has_the_abi_by_which_binaries_go(tmp_path):
    (tmp_path / "uname").write_text("echo aarch64")
    (tmp_path / "uname").chmod(0o755)
    with virtual_devices({"swiftshader": 1}, tmp_path / "home", overlay=tmp_path) as rack:
        facts = probe(Link(rack.adb_port, rack.devices[0].serial)).facts
    assert (facts.platform, facts.abis) == ("linux-aarch64", ("arm64-v8a",))


def test_a_booting_phone_is_not_taken_for_one_without_a_gpu(phone, watch_phone):
    phone.set_properties({"sys.boot_completed": ""})
    phone.write("battery", "")
    inventory = watch_phone()
    assert (inventory.device.health.reason, inventory.device.facts) == ("booting", None)
    phone.set_battery()
    inventory.reaches(State.READY)
    assert inventory.device.facts.driver == "adreno"


def test_a_phone_is_probed(watch_phone):
    device = watch_phone(overrides={"tern": {"labels": "target"}}).device
    facts, health = device.facts, device.health
    assert (facts.platform, facts.abis, facts.api) == ("android-x86_64", ("x86_64", "x86"), 34)
    assert (facts.model, facts.soc, facts.gpu) == ("Tern 8", "SM8550", "Adreno (TM) 740")
    assert facts.labels == ("target",)
    assert (health.state, health.battery_percent, health.temperature_c) == (State.READY, 80, 28)


def test_a_phone_is_asked_once_per_os_build(phone, watch_phone):
    watch_phone()
    watch_phone()
    assert len(phone.calls()) == 1
    phone.set_properties({"ro.build.fingerprint": "acme/tern/tern:15", "ro.soc.model": ""})
    assert watch_phone().device.facts.soc == "kalama"
    assert len(phone.calls()) > 1


def test_an_empty_report_leaves_capabilities_unknown(phone, watch_phone):
    phone.write("vkjson", "{}")
    device = watch_phone().device
    assert (device.health.state, device.facts.profile) == (State.READY, None)


def test_a_probe_that_takes_the_phone_down_is_not_repeated(phone, watch_phone):
    phone.write("fragile", "")
    watch_phone().reaches(State.READY)
    assert watch_phone().device.facts.profile is None
    assert phone.calls() == ["cmd gpu vkjson", "reboot"]


def test_nor_is_one_that_kills_the_service(phone, tmp_path):
    phone.write("service-dies", "")
    for _ in range(2):
        (device,) = survey(Source(phone.rack.adb_port), DeviceSettings(), tmp_path / "profiles")
        assert (device.health.state, device.facts.profile) == (State.READY, None)
    assert phone.calls() == ["cmd gpu vkjson"]


def test_a_phone_without_vulkan_is_known_as_such_but_not_for_good(phone, watch_phone):
    phone.write("vkjson", '{"devices": []}')
    inventory = watch_phone()
    assert inventory.device.facts.lacks_vulkan
    phone.write("vkjson", json.dumps(VKJSON))
    eventually(lambda: inventory.device.facts.driver == "adreno")


def test_a_file_replaces_the_probe(phone, watch_phone, tmp_path):
    overrides = {"tern": {"profile": tmp_path / "saved.json"}}
    with pytest.raises(InputError, match=r"saved\.json"):
        watch_phone(overrides=overrides)
    (tmp_path / "saved.json").write_text(json.dumps(VKJSON).replace("740", "830"))
    assert watch_phone(overrides=overrides).device.facts.gpu == "Adreno (TM) 830"
    assert phone.calls() == []


def test_a_phone_older_than_android_8_is_unusable(phone, watch_phone):
    phone.set_properties({"ro.build.version.sdk": "25"})
    health = watch_phone().device.health
    assert health.state == State.UNUSABLE
    assert "Android 8" in health.reason
