from pathlib import Path

import pytest

from testrack.agent.adb.tracking import read_states
from testrack.agent.health import parsers
from testrack.agent.health.fitness import explain
from testrack.agent.health.parsers import Battery, Thermal
from tests.agent.android import THERMAL

SAMPLES = Path(__file__).parents[4] / "shared/samples"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_property_can_be_empty_span_lines_or_hold_brackets(newline):
    text = "[a]: []\n[b]: [one]\ntwo]\n[c.d]: [x [y]]\n".replace("\n", newline)
    assert parsers.read_properties(text) == {"a": "", "b": f"one]{newline}two", "c.d": "x [y]"}


def test_stale_temperatures_cores_volts_and_cooling_devices_are_not_the_phones_temperature():
    assert parsers.read_thermal(THERMAL.format(status=1, skin_c=33.5)) == Thermal(1, 33.5)


def test_a_missing_service_reads_as_unknown():
    assert (parsers.read_battery(""), parsers.read_thermal("")) == (Battery(), Thermal())


def test_like_devices_have_equal_memory():
    sizes = {
        parsers.read_memory_bytes(f"MemTotal:  {kib} kB\nMemFree: 1 kB") for kib in (7_412_336, 7_640_112)
    }
    assert sizes == {8 << 30}


def test_no_permissions_comes_with_its_remedy():
    listing = (
        "A\tno permissions (user in plugdev group; are your udev rules wrong?); see [a page]\nB\tdevice\n"
    )
    states = read_states(listing)
    assert states["B"] == "device"
    assert explain(states["A"]).startswith("no permissions: add a udev rule")


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="there is no folder of other projects' samples")
@pytest.mark.parametrize(
    ("name", "read", "expected"),
    [
        ("battery_usb_charging.txt", parsers.read_battery, Battery(87, 31.0)),
        ("battery_extra_lines.txt", parsers.read_battery, Battery(100, 27.0)),
        ("battery_absent.txt", parsers.read_battery, Battery()),
        ("thermalservice_status2.txt", lambda text: parsers.read_thermal(text).status, 2),
        ("df_data.txt", parsers.read_free_bytes, 8113800 * 1024),
    ],
)
def test_output_captured_elsewhere(name, read, expected):
    assert read((SAMPLES / name).read_text()) == expected
