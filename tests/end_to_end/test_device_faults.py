"""Devices that fill up or heat up in the middle of a batch."""

from tests.agent.android import THERMAL, virtual_phone
from tests.end_to_end.faults import small_disk
from tests.end_to_end.test_host_faults import start

TMP = "/data/local/tmp"


def test_a_failure_on_a_full_disk_is_the_farms_fault(desk):
    desk.job({"it": {"command": ["sh", "-c", f"cat /dev/zero >{TMP}/ballast; echo result >out"]}})
    with small_disk(desk.home / "virtual", 4) as disk:
        finished = desk.finish(start(desk, *disk.prefix)).expect(3)
    assert "its disk is full" in finished.report["errors"][0]


def test_a_phone_that_heats_up_rests_between_tests_and_the_report_says_so(desk, tmp_path):
    script = f"echo {{n}} >>{TMP}/ran; [ {{n}} != 1 ] || cp {TMP}/android/hot {TMP}/android/thermalservice"
    desk.job({"it": {"command": ["sh", "-c", script], "matrix": {"n": [1, 2, 3]}}})
    desk.write("lab.yaml", "agent: {check_every: 0.001s}")
    with virtual_phone(tmp_path / "rack") as phone:
        phone.write("hot", THERMAL.format(status=0, skin_c=50))
        desk.env |= {"ANDROID_ADB_SERVER_PORT": str(phone.rack.adb_port), "XDG_STATE_HOME": str(tmp_path)}
        process = desk.start("run", "job.yaml", "--config", "lab.yaml", "--out", desk.out)
        assert any("cooling" in line for line in process.stdout)
        ran_before_rest = (phone.device.disk / "ran").read_text()
        phone.set_thermal()
        finished = desk.finish(process).expect(0)
    assert (ran_before_rest, finished.report["counts"]) == ("1\n", {"passed": 3})
    assert "timings of some tests were dropped" in finished.stdout
