"""The farm at a glance: its jobs, queue, workers, schedules and shaders."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import selectinload

from testrack.core.wire.sync import PROTOCOL
from testrack.messages.runs import RunSummary
from testrack.server.scheduling.assignment import aged
from testrack.server.store.database import Transaction
from testrack.server.store.runs import summary
from testrack.server.store.schema.runs import Run
from testrack.server.store.schema.work import Batch, Lease, Worker

_MOST_LISTED = 500


class OpenRun(NamedTuple):
    run: RunSummary
    devices: int
    """How many it holds."""
    batches: int
    """How many wait for a device."""
    priority: int
    """With what it has gained by waiting."""


class ListedWorker(NamedTuple):
    worker: Worker
    state: Literal["online", "stopping", "stopped", "offline", "outdated"]
    leases: int


def jobs(db: Transaction) -> Sequence[str]:
    """The one that ran last comes first."""
    query = select(Run.job).group_by(Run.job).order_by(func.max(Run.id).desc())
    return db.scalars(query.limit(_MOST_LISTED)).all()


def open_runs(db: Transaction) -> list[OpenRun]:
    """The most urgent first."""
    held = select(Lease.run_id, func.count(Lease.device_id), func.max(Lease.priority)).group_by(Lease.run_id)
    waiting = select(Batch.run_id, func.count()).filter_by(lease_id=None).group_by(Batch.run_id)
    holdings = {run_id: (devices, priority) for run_id, devices, priority in db.execute(held)}
    batches = dict(db.execute(waiting).all())
    query = select(Run).filter_by(finished_at=None).options(selectinload(Run.groups))
    found = []
    for run in db.scalars(query.order_by(Run.priority.desc(), Run.id).limit(_MOST_LISTED)):
        devices, priority = holdings.get(run.id, (0, aged(run.priority, db.now - run.served_at)))
        found.append(OpenRun(summary(run), devices, batches.get(run.id, 0), priority))
    return sorted(found, key=lambda each: (-each.priority, each.run.id))


def workers(db: Transaction) -> list[ListedWorker]:
    leases = select(func.count(Lease.id)).filter_by(worker_id=Worker.id).scalar_subquery()
    query = select(Worker, leases).filter_by(scope=db.store.scope).order_by(Worker.role, Worker.name)
    return [_listed(worker, count) for worker, count in db.execute(query.limit(_MOST_LISTED))]


def _listed(worker: Worker, leases: int) -> ListedWorker:
    if worker.protocol != PROTOCOL:
        return ListedWorker(worker, "outdated", leases)
    if not worker.slots:
        return ListedWorker(worker, "stopping" if leases else "stopped", leases)
    return ListedWorker(worker, "online" if worker.online else "offline", leases)


def schedules(db: Transaction) -> Sequence[str | None]:
    query = select(Run.schedule).where(Run.schedule.is_not(None)).distinct().order_by(Run.schedule)
    return db.scalars(query.limit(_MOST_LISTED)).all()


def scheduled(db: Transaction, schedule: str, *, before: int | None, limit: int) -> Sequence[Run]:
    """Newest first; of every schedule if none is named."""
    query = select(Run).filter_by(parent_id=None)
    query = query.where(Run.schedule == schedule if schedule else Run.schedule.is_not(None))
    if before is not None:
        query = query.where(Run.id < before)
    return db.scalars(query.order_by(Run.id.desc()).limit(limit)).all()


def last_job_with_shaders(db: Transaction) -> str | None:
    return db.scalar(select(Run.job).where(Run.coverage.is_not(None)).order_by(Run.id.desc()).limit(1))
