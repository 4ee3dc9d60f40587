"""Granting leases, and asking for devices back."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from sqlalchemy import func, select, update

from testrack.messages.runs import BuildState
from testrack.server.runs import builds
from testrack.server.runs.planning import queues
from testrack.server.scheduling.assignment import Demand, Holding, Urgency, aged, decide
from testrack.server.scheduling.eligibility import Candidate
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import AT_ONCE, Build, Run, Span
from testrack.server.store.schema.work import Batch, Device, Lease, Queue, Worker

_REMEMBERED_WORKDIRS = 8
_RESEND_S = 2
_WARY_AFTER_LOSSES = 2
"""Such work, or unclaimed work, goes to whoever has failed its run least. A broken worker is always free."""


def grant(db: Transaction, runs: Sequence[Run], devices: Sequence[Candidate]) -> None:
    priorities = priorities_of(db, runs)
    _grant_builds(db, priorities)
    if wanted := demands(db, priorities, devices):
        decision = decide(wanted, _holdings(db) if len(runs) > 1 else [])
        _grant_devices(db, decision.grants, priorities)
        if decision.yields:
            db.execute(update(Lease).where(Lease.id.in_(decision.yields)).values(yielding=True))


def priorities_of(db: Transaction, runs: Sequence[Run]) -> dict[int, int]:
    served = set(db.scalars(select(Lease.run_id).distinct()))
    return {run.id: aged(run.priority, 0 if run.id in served else db.now - run.served_at) for run in runs}


def unannounced(db: Transaction) -> list[tuple[str, str, int]]:
    """Role, worker and id of each lease to publish: the new ones, and those whose message seems lost."""
    is_due = Lease.holder.is_(None) & (Lease.published_at < db.now - _RESEND_S)
    found = db.execute(
        select(Worker.role, Worker.name, Lease.id).join(Lease).where(Worker.scope == db.store.scope, is_due)
    ).all()
    if found:
        db.execute(update(Lease).where(Lease.id.in_([row.id for row in found])).values(published_at=db.now))
    return [(role, name, lease_id) for role, name, lease_id in found]


def held_builds(db: Transaction) -> dict[int | None, int]:
    """By build, the builder that has its lease."""
    return dict(db.execute(select(Lease.build_id, Lease.worker_id).where(Lease.build_id.is_not(None))).all())


def _grant_builds(db: Transaction, priorities: dict[int, int]) -> None:
    is_queued = (Build.state == BuildState.QUEUED) & Build.run_id.in_(priorities)
    queued = db.scalars(select(Build).where(is_queued)).all()
    if not queued:
        return
    builders = builds.builders(db)
    held = held_builds(db)
    load = Counter(held.values())
    for build in sorted(queued, key=lambda build: (-priorities[build.run_id], build.id)):
        willing = builds.willing(build, builders)
        if build.losses >= _WARY_AFTER_LOSSES or build.run.unclaimed_at:
            faults = _faults(db, build.run_id)
            fewest = min((faults[each.name] for each in willing), default=0)
            willing = [each for each in willing if faults[each.name] == fewest]
        able = [each for each in willing if load[each.id] < each.slots]
        if able and build.id not in held:
            # Ties go to the same builder each time, whose folder is then warm.
            builder = min(able, key=lambda each: (load[each.id], each.id))
            load[builder.id] += 1
            build.state, build.run.due_at = BuildState.RUNNING, AT_ONCE
            priority = priorities[build.run_id]
            db.add(Lease(run_id=build.run_id, worker=builder, build=build, priority=priority, seen_at=db.now))


def demands(db: Transaction, priorities: dict[int, int], devices: Sequence[Candidate]) -> list[Demand]:
    if len(priorities) == 1 and not any(device.free for device in devices):
        return []
    is_waiting = Batch.lease_id.is_(None) & Batch.run_id.in_(priorities)
    by_queue = select(Batch.queue_id, func.count()).where(is_waiting).group_by(Batch.queue_id)
    waiting = dict(db.execute(by_queue).all())
    often_lost = select(Batch.run_id).where(is_waiting, Batch.losses >= _WARY_AFTER_LOSSES)
    unclaimed = select(Run.id).where(Run.id.in_(priorities), Run.unclaimed_at.is_not(None))
    faults = {run_id: _faults(db, run_id) for run_id in db.scalars(often_lost.union(unclaimed)).all()}
    return [
        Demand(
            run_id=queue.run_id,
            urgency=Urgency.of(priorities[queue.run_id], queue.breadth),
            batches=waiting[queue.id],
            devices=_soundest(queues.takers(queue, devices), faults.get(queue.run_id)),
            workdir=queue.group.plan.payload.workdir,
        )
        for queue in db.scalars(select(Queue).where(Queue.id.in_(waiting), ~Queue.held).order_by(Queue.id))
    ]


def _faults(db: Transaction, run_id: int) -> Counter[str]:
    """By the name of the device or builder."""
    return Counter(db.scalars(select(Span.lane).filter_by(run_id=run_id, activity="fault")))


def _soundest(devices: list[Candidate], faults: Counter[str] | None) -> list[Candidate]:
    """The ready devices with the fewest faults, on the agents with the fewest."""
    if not faults:
        return devices
    by_agent: Counter[int] = Counter()
    for device in devices:
        by_agent[device.worker_id] += faults[device.name]
    blame = {each.id: (by_agent[each.worker_id], faults[each.name]) for each in devices if each.ready}
    least = min(blame.values(), default=0)
    return [device for device in devices if blame.get(device.id) == least]


def _holdings(db: Transaction) -> list[Holding]:
    columns = select(Lease.id, Lease.run_id, Lease.device_id, Lease.priority, Batch.breadth, Lease.yielding)
    rows = db.execute(columns.join(Batch, Batch.lease_id == Lease.id))
    return [
        Holding(lease_id, run_id, device_id, Urgency.of(priority, breadth), yielding)
        for lease_id, run_id, device_id, priority, breadth, yielding in rows
        if device_id
    ]


def _grant_devices(
    db: Transaction, grants: Sequence[tuple[Demand, Candidate]], priorities: dict[int, int]
) -> None:
    """A lease comes with its first batch, so no more devices are taken than there is work for."""
    by_run: dict[int, list[Candidate]] = defaultdict(list)
    for demand, device in grants:
        by_run[demand.run_id].append(device)
    granted = []
    for run_id, devices in by_run.items():
        taken = queues.take(db, run_id, devices)
        common = {"run_id": run_id, "priority": priorities[run_id], "seen_at": db.now}
        for device in devices:
            if batch := taken.get(device.id):
                lease = Lease(**common, worker_id=device.worker_id, device_id=device.id)
                granted.append((lease, batch, device))
    db.add_all(lease for lease, _, _ in granted)
    db.flush()
    warmed = []
    for lease, batch, device in granted:
        batch.lease_id = lease.id
        if (workdir := batch.queue.group.plan.payload.workdir) not in device.workdirs:
            warmed.append({"id": device.id, "workdirs": (workdir, *device.workdirs)[:_REMEMBERED_WORKDIRS]})
    if warmed:
        db.execute(update(Device), warmed)
