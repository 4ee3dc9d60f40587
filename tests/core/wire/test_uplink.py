"""A worker's side of its syncs, against a server that answers as the test says."""

import threading
import time
from contextlib import contextmanager

from testrack.core.outcomes import Outcome
from testrack.core.wire import uplink as uplink_module
from testrack.core.wire.client import UnreachableError
from testrack.core.wire.events import Attempt, Done, Span
from testrack.core.wire.lease import SYNC_BYTES
from testrack.core.wire.sync import LeaseReply, Pace, SyncReply
from testrack.core.wire.uplink import Uplink
from testrack.core.wire.work import Order
from tests.end_to_end.desk import eventually

LARGE = Attempt(test="a", outcome=Outcome.PASSED, log=bytes(SYNC_BYTES // 2))


class Server:
    """Stands in for the connection. `answer` gives the reply to one lease's report."""

    def __init__(self, answer):
        self.syncs, self._answer = [], answer

    def persist(self, request):
        return request()

    def send(self, method, path, sync, **options):
        self.syncs.append(sync)
        leases = {report.holder: self._answer(report) or LeaseReply() for report in sync.leases}
        return SyncReply(leases=leases, pace=Pace(gather_s=0.01, heartbeat_s=0.02)).model_dump_json()

    @property
    def reports(self):
        return [report for sync in list(self.syncs) for report in sync.leases]


@contextmanager
def leased(answer=lambda report: None):
    server = Server(answer)
    uplink = Uplink(server, "agent", "lab", slots=1)
    with uplink.connected(), uplink.lease(1) as lease:
        yield server, lease


def test_heartbeats_and_orders_get_past_a_sync_that_crawls():
    crawling, arrived = threading.Event(), threading.Event()

    def answer(report):
        if report.events:
            crawling.set()
            arrived.wait(60)
        return LeaseReply(order=Order.STOP) if crawling.is_set() and not report.events else None

    with leased(answer) as (_, lease):
        lease.emit(LARGE)
        eventually(lambda: lease.order is Order.STOP, 30)
        arrived.set()


def test_a_backlog_goes_in_parts_and_the_holder_is_idle_only_after_the_last():
    gate = threading.Event()
    with leased(lambda report: gate.wait(60) and None) as (server, lease):
        eventually(lambda: server.reports)
        for _ in range(4):
            lease.emit(LARGE)
        gate.set()
        lease.next_work(Done())
    parts = [report for report in server.reports if report.events]
    assert sum(len(part.events) for part in parts) == 5
    assert max(part.events.count(LARGE) for part in parts) == 2
    assert [part.idle for part in parts] == [False] * (len(parts) - 1) + [True]


def test_a_report_is_kept_until_the_server_has_stored_it(monkeypatch):
    monkeypatch.setattr(uplink_module, "_RETRY_S", 0)
    refusals = [LeaseReply(resend=True)] * 2
    with leased(lambda report: report.idle and refusals and refusals.pop()) as (server, lease):
        lease.next_work(Done())
    assert [(each.sent, each.events) for each in server.reports if each.idle] == [(0, (Done(),))] * 3


def test_a_lease_is_given_up_if_heartbeats_get_through_and_its_events_never_do(monkeypatch):
    monkeypatch.setattr(uplink_module, "_RETRY_S", 0.01)

    def answer(report):
        if report.events:
            raise UnreachableError("413 Content Too Large")

    with leased(answer) as (server, lease):
        lease.emit(LARGE)
        assert lease.next_work(Done()) is None
    assert lease.order is Order.STOP
    assert "do not get through: 413" in [each for each in server.reports if each.idle][-1].given_up


def test_a_step_of_the_workers_clock_does_not_show_in_its_spans():
    with leased() as (server, lease):
        for step_s in (-3600, 3600):
            lease.emit(Span(activity="test", started=time.time(), ended=time.time() + step_s))
        lease.next_work()
    spans = [(span, sync.clock) for sync in server.syncs for report in sync.leases for span in report.events]
    assert [clock - 600 < span.started <= span.ended <= clock for span, clock in spans] == [True, True]
