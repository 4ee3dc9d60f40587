"""The server's side of a sync: one transaction for several workers, whatever one of them sends."""

import logging
from collections.abc import Sequence

from testrack.core.errors import InputError
from testrack.core.wire.sync import PROTOCOL, Greeting, LeaseReply, LeaseReport, Sync, SyncReply, Versioned
from testrack.core.wire.work import Order
from testrack.server.reconciler import Reconciler
from testrack.server.runs.intake import Intake
from testrack.server.runs.leasing.enrolment import note_outdated
from testrack.server.scheduling.pacing import pace
from testrack.server.store.database import Transaction
from testrack.server.store.failures import DatabaseError, StoreFullError
from testrack.server.store.roster import too_old
from testrack.server.store.schema.work import Lease

log = logging.getLogger(__name__)


class ProtocolError(InputError):
    """The worker is of another release than the server."""


def answer_syncs(reconciler: Reconciler, bodies: Sequence[bytes]) -> list[str]:
    """JSON in and out: on this busiest route, pydantic alone is several times quicker than FastAPI."""
    syncs = [_read(reconciler, body) for body in bodies]
    try:
        replies = _take_in(reconciler, syncs)
    except Exception as error:
        if len(syncs) > 1 or _is_outage(error):
            raise
        replies = [_take_in_piecemeal(reconciler, syncs[0])]
    return [reply.model_dump_json() for reply in replies]


def _read(reconciler: Reconciler, body: bytes) -> Sync:
    protocol = Versioned.model_validate_json(body).protocol
    if protocol == PROTOCOL:
        return Sync.model_validate_json(body)
    if protocol > PROTOCOL:
        raise ProtocolError("the server runs an older Testrack than this worker; upgrade the server first")
    greeting = Greeting.model_validate_json(body)
    with reconciler.store.write() as db:
        note_outdated(db, greeting)
    reconciler.wake()
    raise ProtocolError(too_old(greeting.role, greeting.name))


def _is_outage(error: Exception) -> bool:
    """A disk that has no room for events may still have some for a heartbeat."""
    return isinstance(error, DatabaseError) and not isinstance(error, StoreFullError)


def _take_in_piecemeal(reconciler: Reconciler, sync: Sync) -> SyncReply:
    """A report that cannot be taken in must not stall the worker's other leases."""
    heartbeats = tuple(report.model_copy(update={"events": (), "idle": False}) for report in sync.leases)
    [reply] = _take_in(reconciler, [sync.model_copy(update={"leases": heartbeats})])
    replies = dict(reply.leases)
    for report in sync.leases:
        try:
            [alone] = _take_in(reconciler, [sync.model_copy(update={"leases": (report,), "devices": None})])
            replies |= alone.leases
        except Exception as error:
            if _is_outage(error):
                raise
            again = replies[report.holder].model_copy(update={"resend": True})
            replies[report.holder] = (
                again if _may_pass(reconciler, report, error) else LeaseReply(order=Order.STOP)
            )
    return reply.model_copy(update={"leases": replies})


def _may_pass(reconciler: Reconciler, report: LeaseReport, error: Exception) -> bool:
    """Whether sending the report again can help. If not, its run is ended."""
    if isinstance(error, StoreFullError):
        log.warning("%s", error)
        return True
    with reconciler.store.read() as db:
        run_id = db.get_one(Lease, report.id).run_id
    is_hiccup = isinstance(error, OSError) and not isinstance(error, FileNotFoundError)
    if is_hiccup and reconciler.has_patience_with(run_id):
        log.warning("run %d: %s; the worker will send it again", run_id, error)
        return True
    reconciler.give_up(run_id, error)
    return False


def _take_in(reconciler: Reconciler, syncs: Sequence[Sync]) -> list[SyncReply]:
    names = [(sync.role, sync.name) for sync in syncs]
    if len(set(names)) < len(names):  # A transaction hears each name once, and a sync is safe to repeat.
        repeated = next(index for index, name in enumerate(names) if name in names[:index])
        return _take_in(reconciler, syncs[:repeated]) + _take_in(reconciler, syncs[repeated:])

    def step(db: Transaction) -> tuple[list[SyncReply], bool]:
        intake = Intake(db, syncs, reconciler.lease_s, pace(reconciler.workers, reconciler.lease_s))
        return intake.answer(), intake.is_news

    replies, is_news = reconciler.store.transact(step)
    if is_news:
        reconciler.wake()
    return replies
