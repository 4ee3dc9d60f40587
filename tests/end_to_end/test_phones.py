"""Runs on attached phones, which are stand-ins behind an adb server of the test's own."""

from pathlib import Path

import pytest

from testrack.agent.virtual.rack import virtual_devices
from tests.agent.android import PROGRAMS, Phone


@pytest.fixture
def phones(desk, tmp_path):
    with virtual_devices({"swiftshader": 4}, tmp_path / "rack", overlay=PROGRAMS) as rack:
        desk.env |= {"ANDROID_ADB_SERVER_PORT": str(rack.adb_port), "XDG_STATE_HOME": str(tmp_path / "state")}
        phones = [Phone(rack, index) for index in range(4)]
        for index, phone in enumerate(phones):
            phone.set_properties({"ro.serialno": f"TERN{index}"})
        yield phones


def test_the_fit_phone_takes_the_work_and_each_case_gets_its_own_logs(desk, phones, compile_cpp):
    hot, flat, drained, fit = phones
    hot.set_thermal(skin_c=50)
    flat.set_battery(percent=3)
    fit.write("until-reboot", "")
    labels = "".join(f'    "{phone.device.serial}": {{labels: bench}}\n' for phone in phones)
    desk.write("lab.yaml", f"agent:\n  overrides:\n{labels}")
    program = compile_cpp(Path(__file__).with_name("phone_test.cpp"), "-lgtest", "-lgtest_main", "-pthread")
    desk.copy(program, "phone_test")
    selector = {"labels": "bench", "platform": "android", "features": "shaderClipDistance"}
    alone = {"command": ["sh", "-c", "printf 1234 >y"], "compare": {"output": "y", "reference": "adreno"}}
    desk.job({"it": {"gtest": "phone_test", "devices": selector, "retries": 0}, "alone": alone})
    desk.testrack("devices", "drain", drained.device.serial, "--reason", "chasing a hang").expect(0)

    run = desk.testrack("run", "job.yaml", "--config", "lab.yaml", "--out", desk.out).expect(1)

    assert run.outcomes == {
        "alone": "passed",
        "Phone.passes": "passed",
        "Phone.fails": "failed",
        "Phone.crashes": "crashed",
        "Phone.outlives_a_reboot": "passed",
        "Phone.comes_last": "passed",
    }
    assert {result["device"] for result in run.results.values()} == {fit.device.serial}
    assert "no device to compare with adreno" in run.report["errors"][0]
    assert fit.calls().count("reboot") == 1
    logs = {test: (desk.out / each["attempts"][0]["log"]).read_text() for test, each in run.results.items()}
    assert [word for word in ("first", "second", "third") if word in logs["Phone.fails"]] == ["second"]
    assert "of the third" in logs["Phone.crashes"].partition("--- crash buffer ---")[2]
    for reason in ("cooling", "charging", "chasing a hang", "support for shaderClipDistance is unknown"):
        assert reason in run.output
