"""The server's side of a sync: one transaction for several workers, whatever one of them sends."""

from collections.abc import Sequence

from jobs.errors import InputError
from jobs.wire.sync import PROTOCOL, Greeting, Sync, Versioned
from orchestrator.reconciler import Reconciler
from orchestrator.runs.enrolment import note_outdated
from orchestrator.runs.intake import Intake
from orchestrator.scheduling.pacing import pace
from orchestrator.store.database import DatabaseError
from orchestrator.store.roster import too_old
from orchestrator.store.schema.work import Lease


class ProtocolError(InputError):
    """The worker is of another release than the server."""


def answer_syncs(reconciler: Reconciler, bodies: Sequence[bytes]) -> list[str]:
    """JSON in and out: on this busiest route, pydantic alone is several times quicker than FastAPI."""
    syncs = [_read(reconciler, body) for body in bodies]
    if len({(sync.role, sync.name) for sync in syncs}) < len(syncs):
        raise InputError("two syncs of one worker cannot be answered together")
    try:
        return _take_in(reconciler, syncs)
    except DatabaseError:
        raise
    except Exception:
        for sync in syncs:
            _give_up_on_culprits(reconciler, sync)
        return _take_in(reconciler, syncs)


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


def _give_up_on_culprits(reconciler: Reconciler, sync: Sync) -> None:
    """A worker resends for ever, so a report that cannot be taken in would stall all its leases."""
    for report in sync.leases:
        try:
            _take_in(reconciler, [sync.model_copy(update={"leases": (report,)})])
        except DatabaseError:
            raise
        except Exception as error:
            with reconciler.store.read() as db:
                run_id = db.get_one(Lease, report.id).run_id
            reconciler.give_up(run_id, error)


def _take_in(reconciler: Reconciler, syncs: Sequence[Sync]) -> list[str]:
    with reconciler.store.write() as db:
        intake = Intake(db, syncs, reconciler.lease_s, pace(reconciler.workers, reconciler.lease_s))
        replies = intake.answer()
    if intake.is_news:
        reconciler.wake()
    return [reply.model_dump_json() for reply in replies]
