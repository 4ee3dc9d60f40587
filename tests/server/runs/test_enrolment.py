"""Two processes with one name."""

from contextlib import closing

import pytest
from sqlalchemy import update

from testrack.core.wire.sync import LeaseReport, Sync
from testrack.core.wire.work import Order
from testrack.server.runs.intake import Intake
from testrack.server.store import roster
from testrack.server.store.database import Store
from testrack.server.store.schema.work import Worker
from tests.server.runs.steps import PHONE, Steps

TABLET = PHONE.model_copy(update={"name": "tablet"})


@pytest.fixture
def steps(tmp_path):
    with closing(Store(tmp_path)) as store:
        yield Steps(store)


def second(steps, *, waited_s, first_silent_s, **fields):
    fields = {"slots": 1, "devices": [TABLET]} | fields
    sync = Sync(role="agent", name="lab", instance="second", waited_s=waited_s, clock=0, **fields)
    with steps.store.write() as db:
        db.execute(update(Worker).values(seen_at=db.now - first_silent_s))
        return Intake(db, [sync], lease_s=60).answer()[0]


def ready(steps):
    with steps.store.read() as db:
        return [device.name for device in roster.candidates(db)]


def test_a_twin_takes_nothing_and_is_refused_once_the_first_is_heard(steps):
    lease_id = steps.reconcile()
    claim = [LeaseReport(id=lease_id, holder="thief", idle=True)]
    waiting = second(steps, waited_s=0, first_silent_s=50, leases=claim)
    assert (waiting.standby, waiting.refusal, waiting.leases["thief"].work) == (True, None, None)

    assert "already running under the name lab" in second(steps, waited_s=2, first_silent_s=0).refusal
    assert ready(steps) == ["phone"]
    assert steps.tell(lease_id).work


def test_a_restarted_worker_takes_over_within_seconds_and_the_first_is_heard_no_more(steps):
    stale = steps.listed("a")
    assert second(steps, waited_s=4, first_silent_s=4).standby
    assert not second(steps, waited_s=6, first_silent_s=6).standby
    assert "was started again" in steps.read()[0].problems[0].message

    assert steps.tell(stale, sent=2).order is Order.STOP
    assert ready(steps) == ["tablet"]
    assert steps.reconcile() not in (None, stale)


def test_a_successor_waits_for_a_draining_worker_and_no_longer(steps):
    lease_id = steps.listed("a")
    with steps.store.write() as db:
        db.execute(update(Worker).values(slots=0))
    assert second(steps, waited_s=600, first_silent_s=0).standby
    with steps.store.write() as db:
        idle = LeaseReport(id=lease_id, holder="first", sent=2, idle=True)
        Intake(db, [Sync(role="agent", name="lab", clock=0, slots=0, leases=[idle])], lease_s=60).answer()
    assert not second(steps, waited_s=0, first_silent_s=0).standby
    assert not steps.read()[0].problems


def test_a_process_that_is_leaving_never_takes_the_name(steps):
    assert second(steps, waited_s=9, first_silent_s=9, slots=0).standby
    assert ready(steps) == ["phone"]
