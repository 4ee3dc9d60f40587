"""One broken run never stops the others."""

import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import select, text, update

from testrack.core.outcomes import Outcome
from testrack.core.wire.events import Attempt, Done
from testrack.core.wire.sync import LeaseReport, Sync
from testrack.core.wire.work import Order
from testrack.server.reconciler import Reconciler
from testrack.server.runs.intake import Intake
from testrack.server.runs.leasing import leases
from testrack.server.runs.scopes import clear_abandoned
from testrack.server.store import runs
from testrack.server.store.database import Store
from testrack.server.store.schema.runs import Run
from testrack.server.store.schema.work import Lease
from tests.server.runs.steps import PHONE, NoBroker, Steps
from tests.server.store.dump_format import FORMATS

REFUSED_JOB = "UPDATE runs SET submission = replace(submission, 'priority', 'urgency') WHERE id = 1"
NOT_DUE = "UPDATE runs SET due_at = 1e12 WHERE id = 1"


@pytest.fixture
def steps(tmp_path, database):
    with closing(Store(tmp_path, database)) as store:
        yield Steps(store)


def spoil(steps, *statements):
    with steps.store.write() as db:
        for statement in statements:
            db.execute(text(statement))


def leased_after_a_pass(store):
    Reconciler(store, NoBroker(), 60).reconcile()
    with store.read() as db:
        return db.scalars(select(Lease)).all()


def expire_all(steps):
    with steps.store.write() as db:
        leases.expire(db, db.now + 1)
    steps.sync()


def test_a_run_whose_job_this_release_refuses_ends_and_frees_its_device(steps):
    held = steps.listed("a", "b")
    other = steps.submit()
    spoil(steps, REFUSED_JOB, "UPDATE runs SET due_at = 0")

    assert [lease.run_id for lease in leased_after_a_pass(steps.store)] == [other]
    report, _ = steps.read()
    assert report.status == "error"
    assert "an older release stored this run's job, and this one refuses it: job.urgency" in report.errors[0]
    assert steps.tell(held, sent=2).order is Order.STOP


def test_a_run_that_trips_the_expiry_of_its_lease_ends_alone(steps):
    steps.listed("a", "b")
    other = steps.submit()
    spoil(steps, REFUSED_JOB)
    expire_all(steps)

    assert steps.read()[0].status == "error"
    assert [lease.run_id for lease in leased_after_a_pass(steps.store)] == [other]


@pytest.mark.parametrize("damage", ["UPDATE queues SET requirement = 'torn'", "UPDATE runs SET status = '?'"])
def test_a_run_that_trips_the_granting_ends_alone(steps, damage):
    steps.reconcile()
    expire_all(steps)
    spoil(steps, damage, NOT_DUE)
    other = steps.submit()

    assert [lease.run_id for lease in leased_after_a_pass(steps.store)] == [other]
    assert steps.read()[0].status == "error"


def test_an_abandoned_local_run_with_a_refused_job_does_not_lock_the_home(steps):
    steps.listed("a")
    spoil(steps, REFUSED_JOB, "UPDATE runs SET scope = 'dead'")
    clear_abandoned(steps.store)
    assert steps.read()[0].status == "error"


def test_a_run_whose_worker_is_heard_but_never_takes_up_its_work_says_so_and_ends(steps):
    steps.reconcile()
    for waited_s, status in ((10, "queued"), (10**6, "error")):
        with steps.store.write() as db:
            db.execute(update(Run).values(unclaimed_at=db.now - waited_s))
        steps.reconcile()
        report, _ = steps.read()
        assert report.status == status
        assert "agent lab does not take up its work" in (report.waiting or report.errors[0])


def test_a_run_that_the_first_release_left_open_goes_on_to_its_end(tmp_path):
    with closing(sqlite3.connect(tmp_path / "testrack.db")) as database:
        database.executescript((FORMATS / "0001.sql").read_text())

    def sync(*reports):
        message = Sync(role="agent", name="agent", clock=0, slots=1, devices=[PHONE], leases=reports)
        with store.write() as db:
            return Intake(db, [message], lease_s=60).answer()[0].leases.get("new")

    with closing(Store(tmp_path)) as store:
        assert leased_after_a_pass(store) == []
        sync()
        [lease] = leased_after_a_pass(store)
        assert sync(LeaseReport(id=lease.id, holder="new", idle=True)).work.tests == ("waiting",)
        events = [Attempt(test="waiting", outcome=Outcome.PASSED), Done()]
        sync(LeaseReport(id=lease.id, holder="new", events=events, idle=True))
        assert leased_after_a_pass(store) == []
        with store.read() as db:
            report = runs.report(db, db.get_one(Run, 2))
    assert (report.status, report.counts) == ("passed", {"passed": 1})
    assert "too old" in report.problems[0].message
