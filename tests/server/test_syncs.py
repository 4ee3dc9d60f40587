"""Reports that cannot be stored."""

from contextlib import closing

import pytest

from testrack.core.outcomes import Outcome
from testrack.core.wire.events import Attempt, Done
from testrack.core.wire.sync import LeaseReport, Sync, SyncReply
from testrack.core.wire.work import Order
from testrack.server import reconciler
from testrack.server.store.database import Store
from testrack.server.syncs import answer_syncs
from tests.server.runs.steps import NoBroker, Steps

EVENTS = [Attempt(test="a", outcome=Outcome.PASSED, log=b"all is well"), Done()]


@pytest.fixture
def steps(tmp_path):
    with closing(Store(tmp_path)) as store:
        yield Steps(store)


def send(steps, *reports):
    """One sync for each, answered together."""
    syncs = [Sync(role="agent", name="lab", clock=0, slots=1, leases=[report]) for report in reports]
    bodies = [sync.model_dump_json().encode() for sync in syncs]
    answers = answer_syncs(reconciler.Reconciler(steps.store, NoBroker(), 60), bodies)
    return [SyncReply.model_validate_json(answer).leases["first"] for answer in answers]


def finishing(steps):
    return LeaseReport(id=steps.listed("a"), holder="first", sent=2, events=EVENTS, idle=True)


@pytest.mark.parametrize("obstacle", ["/dev/full", "/"])
def test_a_log_that_cannot_be_written_is_sent_again_and_the_run_is_unharmed(steps, obstacle):
    report, log = finishing(steps), steps.store.logs.path(steps.run_id)
    log.symlink_to(obstacle)
    [reply] = send(steps, report)
    assert (reply.resend, reply.order) == (True, Order.CONTINUE)

    log.unlink()
    assert not send(steps, report)[0].resend
    steps.reconcile()
    ended, [result] = steps.read()
    assert (ended.status, ended.problems) == ("passed", ())
    assert [steps.store.logs.read(1, each.log_range) for each in result.attempts] == [b"all is well"]


def test_a_log_that_stays_unwritable_ends_its_run(steps, monkeypatch):
    monkeypatch.setattr(reconciler, "_PATIENCE_S", 0)
    report = finishing(steps)
    steps.store.logs.path(steps.run_id).mkdir()
    assert send(steps, report)[0].order is Order.STOP
    ended, _ = steps.read()
    assert (ended.counts, "Is a directory" in ended.errors[0]) == ({"infra": 1}, True)


def test_a_heartbeat_may_come_with_the_sync_that_it_overtook(steps):
    report = finishing(steps)
    replies = send(steps, LeaseReport(id=report.id, holder="first", sent=2), report)
    assert [reply.order for reply in replies] == [Order.CONTINUE] * 2
    assert steps.read()[0].counts == {"passed": 1}


def test_a_lease_is_taken_back_if_the_record_has_lost_events_that_it_acknowledged(steps):
    report = finishing(steps).model_copy(update={"sent": 5})
    assert send(steps, report)[0].order is Order.STOP
    assert steps.read()[0].counts == {}
    assert steps.tell(steps.reconcile()).work.tests == ("a",)
