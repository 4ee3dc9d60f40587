"""The farm's devices: what agents report of them, and who can use them."""

import logging
from collections.abc import Sequence

from sqlalchemy import exists, select
from sqlalchemy.orm import contains_eager

from testrack.core import devices
from testrack.core.devices import Facts, Health, State
from testrack.core.errors import InputError
from testrack.core.wire.sync import PROTOCOL
from testrack.messages.devices import FarmDevice
from testrack.server.scheduling.eligibility import Candidate
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import DeviceKind
from testrack.server.store.schema.work import Device, Lease, Worker

_MOST_NAMED = 3

log = logging.getLogger(__name__)


def register(db: Transaction, worker: Worker, reported: Sequence[devices.Device]) -> None:
    """`reported` is all that the agent has; the rest of its devices are gone."""
    names = {device.name for device in reported}
    concerned = (Device.worker_id == worker.id) | Device.name.in_(names)
    known = select(Device).filter_by(scope=worker.scope).where(concerned)
    rows = {row.name: row for row in db.scalars(known)}
    kinds: dict[str, int] = {}
    for device in reported:
        row = rows.get(device.name)
        if row and row.worker_id != worker.id and _is_claimed(db, row):
            if device.health.state is not State.GONE:
                log.warning("%s reports %s, which %s has; ignored", worker.name, row.name, row.worker.name)
            continue
        if not row and device.facts and device.health.state is State.GONE:
            continue  # It was removed, and its agent still remembers it.
        last_kind_id = row.kind_id if row else None
        kind_id = _kind_id(db, device.facts, kinds) if device.facts else last_kind_id
        row = row or Device(scope=worker.scope, name=device.name)
        row.worker_id, row.kind_id = worker.id, kind_id
        row.state, row.health = device.health.state, device.health
        db.add(row)
    for name in rows.keys() - names:
        rows[name].state = State.GONE
        rows[name].health = Health(state=State.GONE, reason="no longer attached")


def _is_claimed(db: Transaction, row: Device) -> bool:
    is_leased = db.scalar(select(Lease.id).filter_by(device_id=row.id)) is not None
    return is_leased or (row.worker.online and row.state is not State.GONE)


def _kind_id(db: Transaction, facts: Facts, seen: dict[str, int]) -> int:
    digest = facts.digest()
    if digest not in seen:
        if (known := db.scalar(select(DeviceKind.id).filter_by(digest=digest))) is None:
            db.add(kind := DeviceKind(digest=digest, facts=facts))
            db.flush()
            known = kind.id
        seen[digest] = known
    return seen[digest]


def candidates(db: Transaction) -> list[Candidate]:
    rows = db.execute(
        select(Device.id, Device.name, Device.kind_id, Device.worker_id, Device.state, Device.workdirs)
        .add_columns(Worker.slots, Lease.id)
        .join(Worker, Device.worker)
        .outerjoin(Lease, Lease.device_id == Device.id)
        .where(Device.scope == db.store.scope, Worker.online, Device.drained.is_(None))
        .where(Device.kind_id.is_not(None), Device.state.in_([State.READY, State.WAITING]))
        .order_by(Device.id)
    )
    found = []
    for device_id, name, kind_id, worker_id, state, workdirs, slots, lease_id in rows:
        ready = state is State.READY and slots > 0
        free = ready and lease_id is None
        found.append(Candidate(device_id, name, kind_id, db.facts(kind_id), worker_id, ready, free, workdirs))
    return found


def has_unleased(db: Transaction) -> bool:
    ready = select(Device.id).filter_by(scope=db.store.scope, state=State.READY)
    return db.scalar(ready.where(~exists().where(Lease.device_id == Device.id)).limit(1)) is not None


def describe(db: Transaction) -> list[FarmDevice]:
    """Every device, usable or not."""
    rows = db.execute(
        select(Device, Lease.run_id)
        .join(Worker, Device.worker)
        .options(contains_eager(Device.worker))
        .outerjoin(Lease, Lease.device_id == Device.id)
        .where(Device.scope == db.store.scope)
        .order_by(Device.name)
    )
    return [
        FarmDevice(
            name=row.name,
            facts=db.facts(row.kind_id) if row.kind_id else None,
            health=_health(row),
            agent=row.worker.name,
            run=run_id,
            drained=row.drained,
        )
        for row, run_id in rows
    ]


def too_old(role: str, name: str) -> str:
    return f"{role} {name} is too old for this server; upgrade Testrack on its host, and start it again"


def absent_builders(db: Transaction) -> str:
    """Why none takes work, the one that was last heard first."""
    builders = select(Worker).filter_by(scope=db.store.scope, role="builder").order_by(Worker.seen_at.desc())
    absences = [absence for builder in db.scalars(builders) if (absence := _absence(builder))]
    return "; ".join(absences[:_MOST_NAMED]) or "none has connected"


def _absence(worker: Worker) -> str | None:
    if worker.protocol != PROTOCOL:
        return too_old(worker.role, worker.name)
    if not worker.slots:
        return f"{worker.role} {worker.name} was told to stop"
    return None if worker.online else f"{worker.role} {worker.name} is not answering"


def _health(row: Device) -> Health:
    if row.worker.protocol != PROTOCOL:
        return Health(state=State.UNUSABLE, reason=too_old(row.worker.role, row.worker.name))
    if not row.worker.slots:
        return Health(state=State.GONE, reason="its agent was told to stop")
    if not row.worker.online:
        return Health(state=State.GONE, reason="its agent is not answering")
    return row.health


def named(db: Transaction, name: str) -> Device | None:
    return db.scalar(select(Device).filter_by(scope=db.store.scope, name=name))


def drain(db: Transaction, device: Device, reason: str) -> None:
    """Keep it from runs, from the end of its running test. Earlier reasons stay until it is released."""
    if reason not in (device.drained or "") or device.drained is None:
        device.drained = f"{device.drained}; {reason}" if device.drained else reason
    if lease := db.scalar(select(Lease).filter_by(device_id=device.id)):
        lease.yielding = True


def remove(db: Transaction, device: Device) -> None:
    """Its results stay. It is listed again if it comes back."""
    if _health(device).state is not State.GONE:
        raise InputError(f"{device.name} is not gone; to keep it from runs, drain it")
    if run_id := db.scalar(select(Lease.run_id).filter_by(device_id=device.id)):
        raise InputError(f"run {run_id} still holds {device.name}")
    db.delete(device)


def remove_worker(db: Transaction, role: str, name: str) -> None:
    """With its devices. It is listed again if it comes back."""
    if not (worker := db.scalar(select(Worker).filter_by(scope=db.store.scope, role=role, name=name))):
        raise InputError(f'there is no {role} "{name}"')
    if not _absence(worker):
        raise InputError(f"{worker.role} {worker.name} is online; stop it first")
    if run_id := db.scalar(select(Lease.run_id).filter_by(worker_id=worker.id).limit(1)):
        raise InputError(f"{worker.role} {worker.name} still works for run {run_id}")
    db.delete(worker)
