import random
import re
from contextlib import closing

import pytest

from testrack.core.vulkan.use import GpuUse
from testrack.core.wire.events import Attempt
from testrack.messages.runs import Blame, RunKind, Status
from testrack.messages.sections import Topic
from testrack.server.questions.nightly import series
from testrack.server.runs.recording.closing import abort
from testrack.server.runs.submitting.rerunning import rerun_failures
from testrack.server.store.database import Store
from testrack.server.store.schema.runs import Run
from tests.server.triggers.nightly.scripted import ScriptedFarm, gpu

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


def night(farm):
    report = farm.finish(farm.fire(SUITE, speed={"pairs": 6, "fail_above": 1.05}))
    return report, [line for each in report.sections if each.topic is Topic.SPEED for line in each.lines]


def _is_timing(run):
    return "commit of run 1" in (run.waiting or "")


def test_a_slowdown_is_red_once_and_is_bisected_to_its_commit(farm):
    tests = ["bench", "lean", "steady"]
    good = farm.commit(tests)
    night(farm)
    culprit, last = (farm.commit(tests, bench={"ms": 100}, lean={"memory": 500}) for _ in range(2))
    report, [slower, leaner] = night(farm)
    assert report.status is Status.FAILED
    assert f"last good {good.name[:10]} (run 1), first bad {last.name[:10]} (run 2)" in slower
    assert re.search(r"^bench .* real_time went from 10.* µs; by turns: worse, (10\.0|9\.9)", slower)
    assert "peak_memory_bytes went from 1,000 to 500; by turns: better, 0.500" in leaner
    assert report.errors[0].splitlines()[1:] == [slower]
    farm.settle()
    [bisection] = (run for run in farm.runs if run.kind is RunKind.BISECTION)
    assert farm.report(bisection.id).answer.first_bad == culprit.name
    assert culprit.name in [each.commit for each in farm.report(report.id).sections[-1].rows[0]]
    runs_so_far = len(farm.runs)
    report, lines = night(farm)
    assert (report.status, lines, len(farm.runs)) == (Status.PASSED, [], runs_so_far + 1)
    with farm.store.write() as db:
        [to_time] = rerun_failures(db, db.get_one(Run, 2)).changes.suspects
    assert to_time.metric == "real_time"


def test_a_step_outlasts_cancelled_nights_and_a_rerun_times_it_again(farm):
    farm.commit(["bench"])
    night(farm)
    farm.commit(["bench"], bench={"ms": 100})
    for _ in range(2):
        cut = farm.fire(SUITE, speed={"pairs": 6, "fail_above": 1.05})
        farm.play(lambda db, cut=cut: _is_timing(db.get_one(Run, cut)))
        with farm.store.write() as db:
            abort(db, db.get_one(Run, cut), Status.CANCELLED, "cancelled", Blame.NOTICE)
        farm.settle()
        assert re.search("real_time went from 10[. ].* unconfirmed", farm.report(cut).sections[-1].lines[0])
    with farm.store.write() as db:
        again = rerun_failures(db, db.get_one(Run, cut)).id
    farm.play(lambda db: db.get_one(Run, again).status.is_final or _is_timing(db.get_one(Run, again)))
    assert farm.report(again).status is Status.RUNNING


def test_a_duration_that_a_driver_update_doubles_is_not_blamed_on_the_code(farm):
    farm.commit(["test"])
    farm.finish(farm.fire())
    farm.commit(["test"])
    farm.devices["one"] = gpu("llvmpipe (LLVM 17.0.1)", "lavapipe", "2")
    report = farm.finish(farm.fire(speed={"pairs": 6, "fail_above": 1.05}))
    assert report.status is Status.PASSED
    [line] = report.sections[-1].lines
    assert re.search(
        "duration_s went from 1.* to 2.* the cause is the device, its software or the inputs", line
    )


def test_a_step_that_noise_may_have_hidden_is_timed_against_an_older_night():
    quiet, noisy = [10.1, 9.9, 10.0, 10.05, 9.95], [10.1, 9.6, 10.0, 10.4, 9.7]
    assert series.suspicion(quiet, 10.2, "lower") is None
    assert series.suspicion(quiet, 11, "lower").last_usual == 0
    assert series.suspicion([11, *quiet], 11, "lower").last_usual == 1
    assert series.suspicion(noisy, 11, "lower").last_usual == 2
