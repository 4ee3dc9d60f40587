"""The farm's devices: what agents report of them, and who can use them."""

import logging
from collections.abc import Sequence

from sqlalchemy import exists, select
from sqlalchemy.orm import contains_eager

from jobs import devices
from jobs.devices import Facts, Health, State
from jobs.wire.sync import PROTOCOL
from orchestrator.messages.devices import FarmDevice
from orchestrator.scheduling.eligibility import Candidate
from orchestrator.store.database import Transaction
from orchestrator.store.schema.runs import Kind
from orchestrator.store.schema.work import Device, Lease, Worker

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
        if (known := db.scalar(select(Kind.id).filter_by(digest=digest))) is None:
            db.add(kind := Kind(digest=digest, facts=facts))
            db.flush()
            known = kind.id
        seen[digest] = known
    return seen[digest]


def candidates(db: Transaction) -> list[Candidate]:
    rows = db.execute(
        select(Device.id, Device.name, Device.kind_id, Device.worker_id, Device.state, Device.slots)
        .add_columns(Worker.slots, Lease.id)
        .join(Worker, Device.worker)
        .outerjoin(Lease, Lease.device_id == Device.id)
        .where(Device.scope == db.store.scope, Worker.online, Device.drained.is_(None))
        .where(Device.kind_id.is_not(None), Device.state.in_([State.READY, State.WAITING]))
        .order_by(Device.id)
    )
    found = []
    for device_id, name, kind_id, worker_id, state, slots, capacity, lease_id in rows:
        ready = state is State.READY and capacity > 0
        free = ready and lease_id is None
        found.append(Candidate(device_id, name, kind_id, db.facts(kind_id), worker_id, ready, free, slots))
    return found


def has_unleased(db: Transaction) -> bool:
    ready = select(Device.id).filter_by(scope=db.store.scope, state=State.READY)
    return db.scalar(ready.where(~exists().where(Lease.device_id == Device.id)).limit(1)) is not None


def describe(db: Transaction) -> list[FarmDevice]:
    """Every device that was ever seen, usable or not."""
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


def outdated_builders(db: Transaction) -> list[str]:
    """Why there is no builder, if that is the reason."""
    builders = db.scalars(select(Worker).filter_by(scope=db.store.scope, role="builder")).all()
    if any(builder.online for builder in builders):
        return []
    return [too_old(builder.role, builder.name) for builder in builders if builder.protocol != PROTOCOL]


def _health(row: Device) -> Health:
    if row.worker.protocol != PROTOCOL:
        return Health(state=State.UNUSABLE, reason=too_old(row.worker.role, row.worker.name))
    if not row.worker.slots:
        return Health(state=State.GONE, reason="its agent was told to stop")
    if not row.worker.online:
        return Health(state=State.GONE, reason="its agent is not answering")
    return row.health


def drain(db: Transaction, name: str, reason: str | None) -> bool:
    """Keep a device from runs, from the end of its running test; None gives it back. False if unknown."""
    row = db.scalar(select(Device).filter_by(scope=db.store.scope, name=name))
    if row is None:
        return False
    row.drained = reason
    if reason is not None and (lease := db.scalar(select(Lease).filter_by(device_id=row.id))):
        lease.yielding = True
    return True
