"""What `--affected` leaves out, and all that makes it run everything."""

import io
import uuid
from contextlib import closing
from xml.etree import ElementTree

import pytest
from sqlalchemy import update

from testrack.core.job_file.job import Job
from testrack.core.vulkan.use import GpuUse
from testrack.core.wire.events import Attempt
from testrack.messages.questions import AgainstBase
from testrack.messages.submission import Selection
from testrack.reports import html, markdown, wording
from testrack.reports.findings import Findings
from testrack.reports.grid import Grid
from testrack.reports.junit import JUnit
from testrack.server.store.database import Store
from testrack.server.store.schema.runs import Run
from tests.core.vulkan.shaders import compiled
from tests.server.runs.lab import Lab

A, B = "spv/a.spv", "spv/b.spv"
FILES = {"t": b"#!/bin/sh", "data": b"1", A: compiled("data[0] = 3;"), B: compiled("data[0] = 4;")}
NEW_A = {A: compiled("data[0] = 5;")}


def ran(test, *shaders, outcome="passed", **use):
    seen = {"seen": "work" if shaders else "nothing", "shaders": shaders, "only_loaded": ()}
    return Attempt(test=test, outcome=outcome, gpu_use=GpuUse(**seen | use))


def case(command, name):
    return Attempt(test=f"{command}/{name}", case_of=command, outcome="passed")


TESTS = (ran("a", A), ran("b", B))
CASES = {"gtest": None, "command": "./t", "cases": {"json_name": "name"}}


def job(expectations=(), **keys):
    suite = {"gtest": "t", "files": "data", "shaders": "spv"} | keys
    return Job.model_validate({"name": "job", "suites": {"it": suite}, "expectations": expectations})


JOB = job()


class Project(Lab):
    def __init__(self, store):
        super().__init__(store)
        self.commit = uuid.uuid4().hex

    def base(self, attempts=TESTS, job=JOB, dirty=False, **keys):
        self.attempts, self.job = attempts, job
        self.base_id = self.run(job, self.tree(FILES, commit=self.commit, dirty=dirty), attempts, **keys)[
            0
        ].id

    def change(self, files, attempts=None, job=None, affected=True, **keys):
        """The tests that ran."""
        question = AgainstBase(base=self.tree(FILES, commit=self.commit), affected=affected)
        source = self.tree(FILES | files, commit="c1")
        self.report, results = self.run(
            job or self.job, source, attempts or self.attempts, question=question, **keys
        )
        return sorted(each.test for each in results)

    @property
    def said(self):
        return "\n".join(wording.affected(self.report))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with closing(Store(tmp_path_factory.mktemp("home"))) as opened:
        yield opened


@pytest.fixture
def project(store):
    return Project(store)


def test_only_a_watched_pass_that_did_without_the_changed_shader_is_left_out(project):
    running = [
        ran("dispatches", A, B),
        ran("loads", B, only_loaded=(A,)),
        ran("loads_many", B, only_loaded=None),
        ran("made_at_run_time", "sha256:0123"),
        ran("partly_watched", B, reason="a child escaped"),
        ran("required", B),
        ran("skipped", outcome="skipped"),
        Attempt(test="untraced", outcome="passed"),
        ran("unwatched", seen="unobserved"),
        ran("was_failing", B, outcome="failed"),
    ]
    project.base([*running, ran("b", B), ran("cpu")], job(require="required"))
    now = [*running[:-1], ran("was_failing", B), ran("b", B), ran("cpu"), ran("was_not_there")]
    assert project.change(NEW_A, now) == [*(each.test for each in running), "was_not_there"]
    assert (
        project.said == f"it: 2 tests left out, since each passed in run {project.base_id} without using {A}"
    )
    assert (project.report.status, project.report.counts["passed"]) == ("passed", 10)
    assert (project.report.answer.lost, project.report.answer.untested_shaders) == ((), ())
    assert project.report.unused_shaders == ()


def test_a_change_that_affects_nothing_passes_and_every_report_says_so(project):
    project.base()
    assert (project.change({"notes": b""}), project.report.status) == ([], "passed")
    junit = io.BytesIO()
    JUnit(project.report, io.BytesIO()).finish(junit)
    root = ElementTree.fromstring(junit.getvalue())
    assert (root.get("tests"), root.get("skipped")) == ("1", "1")
    page = "".join(html.standalone(project.report, Findings(), Grid(), lambda _: b""))
    for text in (junit.getvalue().decode(), markdown.render(project.report, Findings()), page):
        assert "the change affects no test; 2 left out" in text
        assert f"the same program, files and settings passed in run {project.base_id}" in text
    assert project.change({"notes": b""}, affected=False) == ["a", "b"]


def test_anything_else_that_changed_runs_everything(project):
    project.base()
    for files, other_job, reason in [
        ({"data": b"2"}, None, "data changed"),
        ({}, job(env={"K": "v"}), "settings"),
        ({}, job([{"test": "b", "reason": "known"}]), "expectations"),
    ]:
        assert project.change(NEW_A | files, job=other_job) == ["a", "b"]
        assert reason in project.said


@pytest.mark.parametrize(
    "keys",
    [
        {"dirty": True},
        {"pr": 7},
        {"selections": [Selection(suite="it", tests=("b",))]},
        {"job": job(min_tests=3)},
    ],
)
def test_a_base_run_that_was_dirty_untrusted_partial_or_faulty_spares_nothing(project, keys):
    project.base(**keys)
    assert project.change(NEW_A) == ["a", "b"]


def test_nor_does_one_that_was_cancelled_or_whose_files_are_gone(project):
    project.base()
    with project.store.write() as db:
        db.execute(update(Run).filter_by(id=project.base_id).values(status="cancelled"))
    assert project.change(NEW_A) == ["a", "b"]
    project.base()
    question = AgainstBase(base=project.tree({}, commit=project.commit), affected=True)
    source = project.tree(FILES | {A: compiled("")})
    project.store.blobs.path(project.store.blobs.put([FILES[A]])).unlink()
    project.report, results = project.run(JOB, source, TESTS, question=question)
    assert (len(results), "no longer kept" in project.said) == (2, True)


def test_the_same_files_run_again_if_a_test_failed_with_them(project):
    project.base([ran("a", A, outcome="failed"), ran("b", B)])
    assert project.change({}, TESTS) == ["a", "b"]


@pytest.mark.parametrize(("keys", "expected"), [({}, ["a", "b"]), ({"each": "driver"}, ["a", "a", "b"])])
def test_a_driver_that_the_base_never_had_gets_every_test(project, keys, expected):
    project.base(job=job(**keys))
    project.drivers = ("one", "two")
    assert project.change(NEW_A) == expected
    assert "every test runs, since no earlier run" in project.said
    project.base(job=job(**keys))
    assert project.change({}) == []


@pytest.mark.parametrize(("shader", "expected"), [(A, ["a", "b"]), ("sha256:0123", ["a", "b"]), (B, ["a"])])
def test_a_shared_set_up_that_may_use_the_shader_runs_everything(project, shader, expected):
    project.base([ran("a", A, set_up_shaders=(shader,)), ran("b", B)])
    assert project.change(NEW_A) == expected


def test_tests_that_depend_on_an_affected_one_run_with_their_fixtures(project):
    listing = {"together": [("makes", "reads")], "fixtures": {"reads": ("set_up",)}}
    project.base([ran("makes", A), ran("reads"), ran("set_up"), ran("other", B)], listing=listing)
    assert project.change(NEW_A, listing=listing) == ["makes", "reads", "set_up"]


def test_a_suite_that_names_the_shader_and_never_starts_vulkan_may_read_it(project):
    project.base([ran("validates")])
    assert project.change(NEW_A) == ["validates"]


def test_a_shader_that_only_a_neighbouring_suite_names_counts_too(project):
    suites = {"it": {"gtest": "t"}, "neighbour": {"gtest": "t", "shaders": "spv"}}
    project.base(job=Job.model_validate({"name": "job", "suites": suites}))
    assert project.change(NEW_A) == ["a", "a"]


def test_a_test_that_is_no_longer_listed_is_lost_and_the_rest_run(project):
    project.base([*TESTS, ran("gone")])
    assert project.change(NEW_A, TESTS) == ["a", "b"]
    assert [each.test for each in project.report.answer.lost] == ["gone"]


def test_min_tests_counts_what_was_left_out_and_no_more(project):
    project.base(job=job(min_tests=2))
    assert (project.change(NEW_A), project.report.errors) == (["a"], ())
    project.change(NEW_A, [ran("a", outcome="skipped"), ran("b", B)])
    assert project.report.errors == ('suite "it": 1 tests ran, and min_tests is 2',)


def test_a_command_runs_for_its_required_case_and_a_case_that_it_drops_is_lost(project):
    a, b, c = (f"it[n={n}]" for n in "abc")
    commands = [ran(a, A), ran(b, B), ran(c, B)]
    cases = [case(a, "kept"), case(b, "needed"), case(c, "spared")]
    keys = CASES | {"args": ["{n}"], "matrix": {"n": [*"abc"]}, "require": f"{b}/needed"}
    project.base([case(a, "dropped"), *cases, *commands], job(**keys))
    assert project.change(NEW_A, [*cases, *commands]) == [a, f"{a}/kept", b, f"{b}/needed"]
    assert [each.test for each in project.report.answer.lost] == [f"{a}/dropped"]
    assert not project.report.errors
