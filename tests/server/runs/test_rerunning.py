"""Rerunning failures, on the real server's steps, with devices and builds that play a script."""

from contextlib import closing

import pytest
from sqlalchemy import select

from testrack.core.devices import Device, Facts, Health, State
from testrack.core.errors import InputError
from testrack.core.job_file.job import Job
from testrack.core.sources import GitSource, Snapshot
from testrack.core.storage.bundle import Bundle, File
from testrack.core.vulkan.profile import Profile
from testrack.core.wire.events import Attempt, BuildFailed, Built, Done, Listed
from testrack.core.wire.sync import LeaseReport, Sync
from testrack.messages.questions import AgainstBase, Bisection, Divergence, Proof
from testrack.messages.runs import Status
from testrack.messages.submission import Place, Selection, Submission
from testrack.server.questions.answering import advance_question
from testrack.server.runs import builds
from testrack.server.runs.advancing import advance
from testrack.server.runs.intake import Intake
from testrack.server.runs.leasing import dispatch
from testrack.server.runs.recording.closing import abort
from testrack.server.runs.submitting.new_run import submit
from testrack.server.runs.submitting.rerunning import rerun_failures
from testrack.server.store import results, roster, runs
from testrack.server.store.database import Store
from testrack.server.store.schema.runs import Build, Run
from testrack.server.store.schema.work import Lease

GPUS = {"old": "Mali-G71", "twin": "Mali-G71", "new": "Mali-G710", "host": "Mali-T"}
EACH = {"gtest": "t", "each": "gpu"}
BUILDS = {name: {"platform": f"linux-{name}", "command": "make", "outputs": "t"} for name in ("arm", "x86")}


class Rack:
    def __init__(self, store):
        self.store, self.devices, self.tests = store, ["old", "new"], ["a", "b"]
        self.failing, self.broken, self.stuck = set(), set(), set()
        """Tests with their devices; builds; and suites that are listed, and then hang."""
        self.batches = []
        program = File(sha256=store.blobs.put([b"#"]), size=1)
        self.tree = Snapshot(bundle=store.blobs.put_bundle(Bundle(files={"t": program})), commit="c" * 40)

    def run(self, suites, builds=None, **keys):
        job = Job.model_validate({"name": "job", "suites": suites, "builds": builds or {}})
        with self.store.write() as db:
            run_id = submit(db, Submission(**{"job": job, "source": self.tree} | keys)).id
        return self.play(run_id)

    def ask_again(self, report):
        with self.store.write() as db:
            return rerun_failures(db, db.get_one(Run, report.id))

    def rerun(self, report):
        return self.play(self.ask_again(report).id)

    def cancel(self, report):
        with self.store.write() as db:
            abort(db, db.get_one(Run, report.id), Status.CANCELLED, "the run was cancelled")
            for lease in db.scalars(select(Lease)).all():
                db.delete(lease)

    def ran(self, report):
        with self.store.read() as db:
            found = results.every(db, db.get_one(Run, report.id))
            return sorted(f"{each.suite} {each.test} {each.device}" for each in found)

    def play(self, run_id):
        self._sync()
        for _ in range(12):
            with self.store.write() as db:
                if not (open_runs := db.scalars(select(Run).filter_by(finished_at=None)).all()):
                    break
                for run in open_runs:
                    if advance(db, run, roster.candidates(db)):
                        advance_question(db, run)
                for build in db.scalars(select(Build).filter_by(state="queued")).all():
                    made = Built(key="0" * 64, bundle=self.tree.bundle, cached=False)
                    builds.record(
                        db, build, "b", BuildFailed(message="no") if build.name in self.broken else made
                    )
                dispatch.grant(db, open_runs, roster.candidates(db))
                leases = db.scalars(select(Lease.id).filter_by(holder=None)).all()
            for lease_id in leases:
                self._serve(lease_id)
        with self.store.read() as db:
            return runs.report(db, db.get_one(Run, run_id))

    def _serve(self, lease_id):
        sent, events = 0, ()
        while True:
            report = LeaseReport(id=lease_id, holder="it", sent=sent, events=events, idle=True)
            work = (reply := self._sync(report)["it"]).work
            if not work or (work.tests and work.name in self.stuck):
                return
            sent += len(events)
            self.batches += [work.tests] if work.tests else []
            outcomes = {test: (test, reply.device) in self.failing for test in work.tests or ()}
            news = [
                Attempt(test=test, outcome="failed" if bad else "passed") for test, bad in outcomes.items()
            ]
            events = (*(news or [Listed(tests=self.tests)]), Done())

    def _sync(self, *reports):
        devices = list(map(_device, self.devices))
        with self.store.write() as db:
            sync = Sync(role="agent", name="lab", clock=0, slots=9, devices=devices, leases=reports)
            return Intake(db, [sync], lease_s=600).answer()[0].leases


def _device(name):
    profile = Profile(gpu=GPUS[name], driver="mali", vulkan="1.3")
    facts = Facts(platform="linux-x86" if name == "host" else "linux-arm", abis=(), profile=profile)
    return Device(name=name, facts=facts, health=Health(state=State.READY))


@pytest.fixture
def rack(tmp_path):
    with closing(Store(tmp_path)) as store:
        yield Rack(store)


def test_after_a_failed_build_only_what_failed_or_lacked_it_runs(rack):
    rack.devices, rack.failing, rack.broken = ["old", "new", "host"], {("a", "old")}, {"x86"}
    suites = {
        "both": EACH | {"build": ["arm", "x86"]},
        "unbuilt": EACH | {"build": "x86"},
        "fine": EACH | {"devices": {"name": "new"}},
    }
    first = rack.run(suites, BUILDS)
    still_broken = rack.rerun(first)
    assert (rack.ran(still_broken), still_broken.rerun_of) == (["both a old"], first.id)
    rack.broken = set()
    owed = ["both a host", "both a old", "both b host", "unbuilt a host", "unbuilt b host"]
    assert rack.ran(rack.rerun(first)) == rack.ran(rack.rerun(still_broken)) == owed


def test_a_failed_build_that_no_suite_names_is_made_again(rack):
    rack.broken = {"arm"}
    again = rack.rerun(rack.run({"it": EACH}, {"arm": BUILDS["arm"]}))
    assert (again.status, [build.state for build in again.builds]) == ("failed", ["failed"])


def test_a_required_build_still_needs_its_device(rack):
    required = {name: build | {"required": True} for name, build in BUILDS.items()}
    first = rack.run({"both": EACH | {"build": ["arm", "x86"]}, "fine": EACH}, required)
    rack.cancel(first)
    again = rack.rerun(first)
    assert rack.ran(again) == [] and "the build is for linux-x86" in again.waiting


def test_after_a_cancel_the_rest_is_shared_by_the_gpus_that_had_it(rack):
    rack.tests, rack.stuck = list("abcdef"), {"hangs"}
    first = rack.run({"hangs": {"gtest": "t"}})
    rack.cancel(first)
    rack.devices, rack.stuck = ["host", "old", "new"], set()
    ran = [line.split() for line in rack.ran(rack.rerun(first))]
    assert [test for _, test, _ in ran] == rack.tests
    assert {device for _, _, device in ran} <= {"old", "new"}
    with rack.store.read() as db:
        [group] = db.scalar(select(Run).filter_by(rerun_of=first.id)).groups
        assert {each.name for each in group.plan.fit.among(roster.candidates(db))} == {"old", "new"}


def test_after_a_cancel_what_passed_is_left_alone(rack):
    rack.failing, rack.stuck = {("b", "new")}, {"hangs"}
    first = rack.run(
        {"done": EACH | {"devices": {"name": "new"}}, "hangs": EACH | {"devices": {"name": "old"}}}
    )
    rack.cancel(first)
    rack.stuck = set()
    assert rack.ran(rack.rerun(first)) == ["done b new", "hangs a old", "hangs b old"]


def test_a_rerun_waits_for_the_gpu_that_failed(rack):
    rack.failing = {("a", "old"), ("b", "new")}
    first = rack.run({"it": EACH})
    rack.devices, rack.failing = ["new"], set()
    waiting = rack.rerun(first)
    assert not waiting.status.is_final and "old: it is gone" in waiting.waiting
    rack.devices = ["new", "twin"]
    assert rack.ran(rack.play(waiting.id)) == ["it a twin", "it b new"]


def test_asking_twice_makes_one_run_until_that_has_ended(rack):
    rack.failing = {("a", "old")}
    first = rack.run({"it": EACH})
    again = rack.ask_again(first)
    assert rack.ask_again(first).id == again.id
    rack.cancel(again)
    assert rack.ran(rack.rerun(first)) == rack.ran(rack.rerun(again)) == ["it a old"]


def test_a_green_run_has_nothing_to_rerun(rack):
    with pytest.raises(InputError, match="nothing failed"):
        rack.ask_again(rack.run({"it": EACH}))


@pytest.mark.parametrize("kind", ["proof", "divergence"])
def test_a_question_is_asked_again_on_the_same_gpus(rack, kind):
    question = Proof(base=rack.tree) if kind == "proof" else Divergence()
    first = rack.run(
        {"it": {"gtest": "t"}}, question=question, selections=[Selection(suite="it", tests=["a"])]
    )
    rack.devices = ["host", "old", "new"]
    again = rack.rerun(first)
    assert (again.kind, again.status, again.answer.ending) == (kind, first.status, first.answer.ending)
    assert rack.ran(again) == ["it a new", "it a old"]


def test_a_bisection_is_asked_again_of_the_commit_that_its_branch_was_at(rack):
    job = Job.model_validate({"name": "job", "suites": {"it": EACH}})
    source = GitSource(url="/engine", ref="main")
    asked = Submission(
        job=job, source=source, question=Bisection(good="v1"), selections=[Selection(suite="it", tests=["a"])]
    )
    with rack.store.write() as db:
        first = submit(db, asked)
        first.snapshot = rack.tree
    rack.cancel(first)
    again = rack.ask_again(first).submission
    assert (again.question, again.selections, again.source.ref) == (
        asked.question,
        asked.selections,
        rack.tree.commit,
    )


def test_failures_of_one_pass_on_two_devices_are_not_taken_for_lost_tests(rack):
    where = {"group": "", "platform": "linux-arm", "driver": "mali"}
    selections = [
        Selection(suite="it", tests=[test], place=Place(device=device, gpu=GPUS[device], **where))
        for test, device in zip(rack.tests, rack.devices, strict=True)
    ]
    again = rack.run({"it": {"gtest": "t"}}, selections=selections, question=AgainstBase(base=rack.tree))
    assert (len(again.plan), again.answer.lost) == (2, ())


def test_tests_named_for_one_gpu_share_a_batch_however_many(rack):
    rack.devices, rack.tests = ["old", "twin", "new"], [*"abcdefg", "x" * 700]
    named = [*"gabcde", results.storable(rack.tests[-1])]
    rack.run({"it": {"gtest": "t"}}, device="mali:Mali-G71", selections=[Selection(suite="it", tests=named)])
    assert rack.batches == [(*"abcdeg", rack.tests[-1])]
