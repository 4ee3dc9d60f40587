import random
from contextlib import closing

import pytest

from jobs.vulkan.use import GpuUse
from jobs.wire.events import Attempt
from orchestrator.inquiries.nightly import series
from orchestrator.messages.runs import RunKind, Status
from orchestrator.messages.sections import Topic
from orchestrator.store.database import Store
from tests.orchestrator.nightly.scripted import ScriptedFarm, gpu

SUITE = {"benchmark": "t", "gtest": None}


@pytest.fixture
def farm(tmp_path):
    """A commit gives its tests' numbers, and the device's driver version multiplies their times."""
    noise = random.Random(1)

    def execute(commit, device, test):
        given = {"ms": 10, "seconds": 1, "memory": 1000} | commit.facts.get(test, {})
        factor = float(farm.devices[device].driver_version) * noise.uniform(1, 1.01)
        yield Attempt(
            test=test,
            outcome="passed",
            duration_s=given["seconds"] * factor,
            metrics={"real_time": given["ms"] * factor} if test == "bench" else {},
            gpu_use=GpuUse(seen="work", peak_memory_bytes=given["memory"]),
        )

    with closing(Store(tmp_path)) as store:
        farm = ScriptedFarm(store, {"one": gpu("llvmpipe (LLVM 15.0.6)", "lavapipe")}, execute)
        yield farm


def night(farm, suite=(), **speed):
    report = farm.finish(farm.fire(suite, speed={"pairs": 6, **speed}))
    return report, [line for each in report.sections if each.topic is Topic.SPEED for line in each.lines]


def test_a_slowdown_is_red_once_and_is_bisected_to_its_commit(farm):
    good = farm.commit(["bench"])
    night(farm, SUITE)
    farm.commit(["bench"])
    culprit, last = (farm.commit(["bench"], bench={"ms": 100}) for _ in range(2))
    report, [line] = night(farm, SUITE, fail_above=1.05)
    assert report.status is Status.FAILED
    assert f"last good {good.name[:10]} (run 1), first bad {last.name[:10]} (run 2)" in line
    assert "by turns it is worse, 10.0" in line or "by turns it is worse, 9.9" in line
    assert line in report.errors[0]
    farm.settle()
    [bisection] = (run for run in farm.runs if run.kind is RunKind.BISECTION)
    assert farm.report(bisection.id).answer.first_bad == culprit.name
    assert culprit.name[:12] in farm.report(report.id).sections[-1].lines[0]
    runs_so_far = len(farm.runs)
    report, lines = night(farm, SUITE, fail_above=1.05)
    assert (report.status, lines, len(farm.runs)) == (Status.PASSED, [], runs_so_far + 1)


def test_durations_and_memory_are_compared_too_and_a_drivers_slowdown_is_not_the_codes(farm):
    tests = ["slow", "large", "quick", "steady"]
    farm.commit(tests)
    night(farm)
    farm.commit(tests, slow={"seconds": 1.2}, large={"memory": 4000}, quick={"seconds": 0.5})
    report, lines = night(farm)
    assert report.status is Status.PASSED
    said = [
        (line.split()[0], line.partition("): ")[2].split()[0], line.partition("it is ")[2][:5])
        for line in lines
    ]
    assert said == [
        ("large", "peak_memory_bytes", "worse"),
        ("slow", "duration_s", "worse"),
        ("quick", "duration_s", "bette"),
    ]
    farm.devices["one"] = gpu("llvmpipe (LLVM 17.0.1)", "lavapipe", "2")
    report, lines = night(farm, fail_above=1.05)
    assert report.status is Status.PASSED
    assert len(lines) == 4
    assert all("the cause is the device, its software or the inputs" in line for line in lines)


def test_a_step_that_noise_hid_for_a_night_is_timed_against_the_night_before_that():
    usual = [10.1, 9.9, 10.0, 10.2, 9.8]
    assert series.suspicion(usual, 10.2) is None
    assert series.suspicion(usual, 11).last_usual == 0
    assert series.suspicion([10.4, *usual], 11).last_usual == 1
