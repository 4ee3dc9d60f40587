"""Runs that compete for a farm's devices, and runs that must wait."""

import pytest

from tests.end_to_end.desk import eventually, is_alive
from tests.end_to_end.farm import Farm

TMP = "/data/local/tmp"


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with Farm(tmp_path_factory.mktemp("farm")) as farm:
        farm.add_agent("lab")
        yield farm.start()


def submit(farm, script, **keys):
    suite = {"command": ["sh", "-c", script]} | keys.pop("suite", {})
    farm.desk.job({"it": suite}, **keys)
    return farm.submit()


def on_device(farm, name):
    return next((farm.folder / "lab").glob("home/virtual/*/")) / name


def waiting(farm, run_id):
    return eventually(lambda: farm.client.report(run_id).waiting)


def test_an_urgent_run_takes_the_device_between_tests_and_nothing_is_repeated(farm):
    script = f"echo night{{n}} >>{TMP}/order; until [ -e {TMP}/go ]; do sleep 0.05; done; sleep 0.3"
    nightly = submit(farm, script, suite={"matrix": {"n": list(range(10))}}, priority=20)
    eventually(on_device(farm, "order").exists)
    urgent = submit(farm, f"echo urgent >>{TMP}/order", priority=70)
    assert waiting(farm, urgent).startswith(f"run {nightly} (priority 20)")
    on_device(farm, "go").touch()

    assert farm.ended(urgent).counts == {"passed": 1}
    assert farm.ended(nightly).counts == {"passed": 10}
    order = on_device(farm, "order").read_text().split()
    assert order.index("urgent") < 10
    assert sorted(order) == [*(f"night{number}" for number in range(10)), "urgent"]


def test_a_slow_test_is_followed_and_cancelling_stops_it_and_frees_the_device(farm):
    run_id = submit(farm, "trap '' HUP TERM; echo loading; sleep 1000")
    sleepers = eventually(lambda: farm["lab"].descendants("sleep"))
    assert farm.client.devices()[0].run == run_id
    output = eventually(lambda: farm.client.output(run_id, 0))
    assert output.startswith(b"lab/swiftshader-1 | [running] it\n")
    eventually(lambda: b"| loading\n" in farm.client.output(run_id, 0))
    farm.client.cancel(run_id)
    assert farm.client.report(run_id).timings.test_s >= 1

    eventually(lambda: not any(map(is_alive, sleepers)) and farm.client.devices()[0].run is None)
    assert [(result.outcome, result.verdict) for result in farm.client.results(run_id)] == [
        ("not_run", "infra")
    ]
    assert farm.ended(submit(farm, "true")).status == "passed"


def test_a_run_waits_for_a_drained_device_and_says_why(farm):
    [device] = farm.client.devices()
    farm.testrack("devices", "drain", device.name, "--reason", "chasing a hang").expect(0)
    run_id = submit(farm, "true")

    assert "drained: chasing a hang" in waiting(farm, run_id)
    farm.client.release(device.name)
    assert farm.ended(run_id).status == "passed"


def test_a_run_says_that_redis_does_not_answer_and_goes_on_when_it_does(farm):
    farm["redis"].kill()
    run_id = submit(farm, "true")
    eventually(lambda: "Redis does not answer" in waiting(farm, run_id))
    farm["redis"].start()
    assert farm.ended(run_id).status == "passed"


def test_a_selector_that_no_device_meets_ends_the_run_after_its_queue_limit(farm):
    report = farm.ended(submit(farm, "true", suite={"devices": {"driver": "mali"}}, queue_timeout="2s"))

    assert report.status.exit_status == 3
    assert "mali" in report.errors[0]
    assert report.finished_at - report.created_at >= 2


def test_a_pytest_suite_never_reaches_an_agent_that_has_not_opted_in(farm):
    farm.desk.write("checks/test_it.py", "def test_it(): pass")
    farm.desk.job({"it": {"pytest": "checks"}}, queue_timeout="0.1s")

    assert "allow_pytest" in farm.ended(farm.submit()).errors[0]


def test_a_build_goes_to_the_builder_that_has_its_toolchain(farm):
    farm.desk.write("a.comp", "#version 450\nvoid main() {}\n")
    builds = {"library": {"shaders": {"sources": ["a.comp"], "out": "spv"}}}
    run_id = submit(farm, "test -s spv/a.spv", suite={"build": "library"}, builds=builds)
    assert "waits for a builder" in waiting(farm, run_id)
    farm.client.cancel(run_id)

    farm.add_builder("bare", sandbox=False, env={"PATH": str(farm.folder)}).start()
    farm.add_builder("equipped").start()
    run_id = submit(farm, "test -s spv/a.spv", suite={"build": "library"}, builds=builds)

    assert farm.ended(run_id).status == "passed"
    assert list((farm.folder / "equipped").rglob("a.spv"))
