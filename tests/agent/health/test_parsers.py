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


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["present: true", "level: 64", "scale: 100", "temperature: 295"], Battery(64, 29.5)),
        (["present: true", "level: 128", "scale: 256", "temperature: -25"], Battery(50, -2.5)),
        (["Capacity level: 3", "The last temperature: 9", "level: 12", "temperature: 400"], Battery(12, 40)),
        (["present: false", "level: 0", "scale: 100", "temperature: 0"], Battery()),
    ],
)
def test_a_battery_is_read_by_whole_keys_and_only_if_it_is_present(lines, expected):
    assert parsers.read_battery("".join(f"  {line}\n" for line in lines)) == expected


@pytest.mark.parametrize("gap", [" ", "\n" + " " * 20])
def test_free_space_is_read_also_where_a_long_name_wraps_the_line(gap):
    df = f"Filesystem 1K-blocks Used Available Use% Mounted on\n/dev/dm-42{gap}9000 6000 3000 67% /data\n"
    assert parsers.read_free_bytes(df) == 3000 * 1024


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
