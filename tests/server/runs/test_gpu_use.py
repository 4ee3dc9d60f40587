"""What a run says about its tests' use of the GPU, stepped by hand on the real database."""

import io
from contextlib import closing

import pytest
from rich.console import Console

from testrack.core.job_file.job import Job
from testrack.core.outcomes import AttemptRole, Outcome
from testrack.core.vulkan.use import GpuUse
from testrack.core.wire.events import Attempt, Done
from testrack.reports import markdown, wording
from testrack.reports.console import print_summary
from testrack.reports.findings import Findings
from testrack.server.store.database import Store
from tests.core.vulkan.shaders import compiled, int8
from tests.server.runs.steps import Steps

NOTHING = GpuUse(seen="nothing")
HIDDEN = GpuUse(seen="unobserved", reason="it is static")


def work(*shaders, **more):
    return GpuUse(seen="work", shaders=shaders, shader_counts=dict.fromkeys(shaders, 1), **more)


def attempt(test, use, outcome=Outcome.PASSED, **more):
    return Attempt(test=test, outcome=outcome, gpu_use=use, **more)


@pytest.fixture
def finished(tmp_path):
    """Gives the report and results of a suite with these attempts and keys."""

    def finish(*attempts, **keys):
        files = {
            "t": b"#!/bin/sh",
            "spv/add.spv": compiled(),
            "spv/q.spv": int8(),
            "spv/pad.spv": compiled(""),
        }
        job = Job.model_validate({"name": "job", "suites": {"it": {"gtest": "t", **keys}}})
        steps = Steps(store, job, files)
        lease_id = steps.listed(*dict.fromkeys(each.test for each in attempts))
        steps.tell(lease_id, *attempts, Done(), sent=2)
        steps.reconcile()
        return steps.read()

    with closing(Store(tmp_path)) as store:
        yield finish


def test_each_executed_test_counts_once_and_shaders_that_none_used_are_named(finished):
    report, results = finished(
        attempt("a", work("spv/add.spv"), Outcome.FAILED),
        attempt("b", NOTHING.model_copy(update={"set_up_shaders": ("spv/q.spv",)})),
        attempt("c", NOTHING, Outcome.SKIPPED),
        attempt("a", NOTHING, role=AttemptRole.ALONE),
        shaders="spv",
    )
    assert wording.gpu_use(report.plan) == "1 of 2 tests did GPU work"
    assert results[0].gpu_use.shaders == ("spv/add.spv",)
    assert report.unused_shaders == ("spv/pad.spv",)
    assert not wording.qualifications(report)


def test_beside_a_test_that_was_not_watched_no_shader_is_called_unused_and_no_suite_idle(finished):
    report, _ = finished(attempt("a", NOTHING), attempt("b", HIDDEN), shaders="spv")
    assert (report.unused_shaders, wording.qualifications(report)) == ((), [])
    assert wording.gpu_use(report.plan) == "0 of 1 test did GPU work, and 1 more was not watched"
    assert 'suite "it": GPU use could not be watched: it is static' in wording.notices(report)


@pytest.mark.parametrize(
    ("use", "keys", "is_noticed"),
    [
        (NOTHING, {}, False),
        (NOTHING, {"shaders": "spv"}, True),
        (GpuUse(seen="nothing", has_instance=True), {}, True),
        (GpuUse(seen="device"), {}, True),
    ],
)
def test_a_gpu_suite_without_gpu_work_passes_with_a_notice_beside_the_verdict(
    finished, tmp_path, use, keys, is_noticed
):
    report, results = finished(attempt("a", use), **keys)
    console = Console(file=io.StringIO())
    print_summary(report, Findings(results), tmp_path, console)
    *_, notice, verdict = console.file.getvalue().splitlines()
    assert verdict == "PASSED: 1 passed"
    assert ("nothing ran on the GPU" in notice) == is_noticed
    assert ("nothing ran on the GPU" in markdown.render(report, Findings()).split("###")[0]) == is_noticed


def test_work_that_was_watched_only_in_part_says_why_no_shader_is_called_unused(finished):
    report, _ = finished(attempt("a", work("spv/add.spv", reason="it is static")), shaders="spv")
    assert report.unused_shaders == ()
    assert wording.notices(report) == ['suite "it": GPU use could not be watched: it is static']


def test_a_suite_that_crashed_before_its_first_submission_is_not_called_idle(finished):
    report, _ = finished(attempt("a", GpuUse(seen="device"), Outcome.CRASHED), retries=0)
    assert (report.status, wording.qualifications(report)) == ("failed", [])


@pytest.mark.parametrize("keys", [{}, {"shaders": "spv"}])
def test_modules_that_no_file_holds_cast_doubt_on_the_list_of_unused_shaders(finished, keys):
    report, _ = finished(attempt("a", work("spv/add.spv", "sha256:3f2a")), **keys)
    assert ["holds 1 of the modules" in each for each in wording.notices(report)] == [True] * len(keys)


def test_a_pattern_of_uses_gpu_that_matches_no_test_fails_the_run(finished):
    report, _ = finished(attempt("Conv.a", work()), uses_gpu=["Conv.*", "Pol.*"])
    assert report.errors == ('suite "it": no test matches Pol.*, which `uses_gpu` names',)


def test_an_unsupported_shader_is_a_notice_that_names_the_test_and_the_feature(finished):
    report, _ = finished(attempt("a", work("q.spv", unsupported={"q.spv": "shaderInt8 is off"})))
    (notice,) = wording.notices(report)
    assert notice.startswith('suite "it": a used q.spv, which ')
    assert notice.endswith("cannot run: shaderInt8 is off")


def test_a_pass_on_a_lost_device_has_a_notice_beside_the_verdict(finished):
    lost = work(is_device_lost=True, last_submitted=("add.spv", "conv.spv"))
    report, _ = finished(attempt("a", lost, Outcome.FAILED), attempt("b", lost), retries=0)
    assert wording.qualifications(report) == [
        'suite "it": b lost its Vulkan device and did not fail; it last submitted conv.spv, add.spv'
    ]


def test_hangs_name_their_last_shaders_and_still_share_a_cause(finished):
    def hang(test, *last):
        return attempt(test, work(last_submitted=last), Outcome.TIMEOUT, message="Timed out.\nlog")

    _, (one, two) = finished(hang("a", "add.spv", "conv.spv"), hang("b", "pad.spv"))
    assert one.message == "Timed out.\nLast submitted to the GPU, latest first: conv.spv, add.spv.\nlog"
    assert one.signature == two.signature
