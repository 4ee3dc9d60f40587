"""Which process may work under a worker's name: one at a time, and only if it speaks the protocol."""

from enum import Enum, auto

from sqlalchemy import select

from testrack.core.wire.sync import PROTOCOL, Greeting, Sync
from testrack.server.runs.leasing import leases
from testrack.server.store import roster
from testrack.server.store.database import Transaction
from testrack.server.store.schema.work import Lease, Worker

SEEN_WITHIN_S = 1
"""How far a worker's `seen_at` may lag. A dead process's last sync may also arrive this late."""


class Admission(Enum):
    ADMITTED = auto()
    STANDBY = auto()
    """The name's holder may be dead. The newcomer asks again until that is known."""
    TWIN = auto()


def enrolled(db: Transaction, sync: Greeting | Sync) -> Worker:
    worker = Worker(scope=db.store.scope, role=sync.role, name=sync.name, slots=0, online=False, seen_at=0)
    db.add(worker)
    db.flush()
    return worker


def admit(db: Transaction, worker: Worker, sync: Sync, silence_s: float) -> Admission:
    """A holder that says nothing for `silence_s` while a newcomer waits is taken for dead."""
    if worker.instance == sync.instance and worker.protocol == PROTOCOL:
        return Admission.ADMITTED
    if worker.instance is not None and (not sync.slots or sync.devices is None):
        return Admission.STANDBY  # It is leaving, or has yet to say what it brings.
    if _is_at_work(db, worker):
        waiting_since = db.now - sync.waited_s
        if db.now - max(worker.seen_at, waiting_since) <= silence_s:
            has_spoken = worker.seen_at > waiting_since + SEEN_WITHIN_S
            return Admission.TWIN if has_spoken and worker.slots else Admission.STANDBY
    if worker.protocol == PROTOCOL:
        leases.take_back_all(db, worker, f"{worker.role} {worker.name} was started again", is_loss=True)
    else:
        _dismiss(db, worker)
    worker.instance, worker.protocol = sync.instance, PROTOCOL
    return Admission.ADMITTED


def _is_at_work(db: Transaction, worker: Worker) -> bool:
    if not worker.online or worker.protocol != PROTOCOL:
        return False
    return bool(worker.slots or db.scalar(select(Lease.id).filter_by(worker_id=worker.id).limit(1)))


def note_outdated(db: Transaction, greeting: Greeting) -> None:
    """Record a worker that is too old, so that its devices and the runs that wait for it can say so."""
    named = select(Worker).filter_by(scope=db.store.scope, role=greeting.role, name=greeting.name)
    worker = db.scalar(named) or enrolled(db, greeting)
    if not _is_at_work(db, worker):
        worker.protocol, worker.instance = greeting.protocol, None
        _dismiss(db, worker)
        if greeting.devices is not None:
            roster.register(db, worker, greeting.devices)


def dismiss_outdated(db: Transaction) -> None:
    """After an upgrade, before any of them has called."""
    online = select(Worker).filter_by(scope=db.store.scope, online=True)
    for worker in db.scalars(online.where(Worker.protocol != PROTOCOL)).all():
        _dismiss(db, worker)


def _dismiss(db: Transaction, worker: Worker) -> None:
    worker.online = False
    leases.take_back_all(db, worker, roster.too_old(worker.role, worker.name), is_loss=False)
