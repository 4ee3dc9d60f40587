"""The server's side of a lease, stepped by hand on the real database."""

from contextlib import closing

import pytest
from sqlalchemy import update

from testrack.core.outcomes import Outcome
from testrack.core.wire.events import Attempt, Done, Listed, Trouble
from testrack.core.wire.sync import Sync
from testrack.core.wire.work import Order
from testrack.server.runs.intake import Intake
from testrack.server.runs.leasing import leases
from testrack.server.store.database import Store
from testrack.server.store.schema.work import Lease
from tests.server.runs.steps import PHONE, Steps


@pytest.fixture
def steps(tmp_path, database):
    with closing(Store(tmp_path, database)) as store:
        yield Steps(store)


def passed(test):
    return Attempt(test=test, outcome=Outcome.PASSED)


def test_a_task_delivered_twice_has_one_holder(steps):
    lease_id = steps.reconcile()
    assert steps.tell(lease_id).work

    second = steps.tell(lease_id, Listed(tests=["forged"]), holder="second")
    assert (second.order, second.work) == (Order.STOP, None)
    assert steps.tell(lease_id).work.tests is None


def test_events_sent_again_after_a_lost_reply_are_recorded_once(steps):
    lease_id = steps.listed("a", "b")
    steps.tell(lease_id, passed("a"), sent=2, idle=False)
    assert steps.tell(lease_id, passed("a"), passed("b"), Done(), sent=2).work is None
    assert steps.reconcile() is None

    report, found = steps.read()
    assert (report.status, report.counts) == ("passed", {"passed": 2})
    assert [len(result.attempts) for result in found] == [1, 1]


def test_an_expired_lease_keeps_what_it_finished_and_is_heard_no_more(steps):
    stale = steps.listed("a", "b")
    steps.tell(stale, passed("a"), sent=2, idle=False)
    with steps.store.write() as db:
        leases.expire(db, db.now + 1)
    assert steps.reconcile() is None

    assert steps.tell(stale, Attempt(test="b", outcome=Outcome.FAILED), sent=3).order is Order.STOP
    fresh = steps.reconcile()
    assert steps.tell(fresh).work.tests == ("b",)
    steps.tell(fresh, passed("b"), Done())
    steps.reconcile()
    report, _ = steps.read()
    assert (report.status, report.counts) == ("passed", {"passed": 2})
    assert "went silent" in report.problems[0].message


def test_tests_that_no_lease_gets_anywhere_with_are_the_farms_fault(steps):
    steps.tell(steps.listed("a", "b"), Done(release=True), sent=2)
    for _ in range(20):
        if (lease_id := steps.reconcile()) is None:
            break
        steps.tell(lease_id, Trouble(blame="farm", message="the disk is full"), Done(release=True))

    report, _ = steps.read()
    assert (report.status, report.counts) == ("error", {"infra": 2})
    assert "the disk is full" in report.errors[0]


def test_a_listed_test_without_a_result_is_never_green(steps):
    steps.tell(steps.listed("a", "b"), passed("a"), passed("a"), Done(), sent=2)
    steps.reconcile()

    assert "2 tests were listed, but 1 have a result" in steps.read()[0].errors[0]


def test_names_that_a_database_cannot_hold_still_get_their_own_results(steps):
    names = ("nul\0here", "x" * 9000 + "1", "x" * 9000 + "2", "".join(map(chr, range(0x1F300, 0x1F700))))
    steps.tell(steps.listed(*names), *map(passed, names), Done(), sent=2)
    steps.reconcile()

    report, _ = steps.read()
    assert (report.status, report.counts) == ("passed", {"passed": 4})


def lose_twice(steps):
    steps.tell(steps.listed("a"), Done(release=True), sent=2)
    steps.tell(steps.reconcile(), Trouble(blame="farm", message="the disk is full"), Done(release=True))


def never_claim(steps):
    steps.reconcile()
    steps.reconcile()
    with steps.store.write() as db:
        db.execute(update(Lease).values(seen_at=0))
        leases.expire(db, 1)


@pytest.mark.parametrize("fail", [lose_twice, never_claim])
def test_work_that_one_agent_keeps_failing_goes_to_another(steps, fail):
    fail(steps)
    spare = Sync(
        role="agent", name="spare", clock=0, slots=1, devices=[PHONE.model_copy(update={"name": "other"})]
    )
    with steps.store.write() as db:
        Intake(db, [spare], lease_s=60).answer()

    lease_id = steps.reconcile()
    with steps.store.read() as db:
        assert db.get_one(Lease, lease_id).worker.name == "spare"
