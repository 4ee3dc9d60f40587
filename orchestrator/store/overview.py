"""The farm at a glance: its jobs, queue, workers, schedules and shaders."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import selectinload

from orchestrator.messages.runs import RunSummary
from orchestrator.store.database import Transaction
from orchestrator.store.runs import summary
from orchestrator.store.schema.runs import Run
from orchestrator.store.schema.work import Batch, Lease, Worker

_MOST_LISTED = 500


class OpenRun(NamedTuple):
    run: RunSummary
    devices: int
    """How many it holds."""
    batches: int
    """How many wait for a device."""


def jobs(db: Transaction) -> Sequence[str]:
    """The one that ran last comes first."""
    query = select(Run.job).group_by(Run.job).order_by(func.max(Run.id).desc())
    return db.scalars(query.limit(_MOST_LISTED)).all()


def open_runs(db: Transaction) -> list[OpenRun]:
    """The most urgent first."""
    held = select(Lease.run_id, func.count(Lease.device_id)).group_by(Lease.run_id)
    waiting = select(Batch.run_id, func.count()).filter_by(lease_id=None).group_by(Batch.run_id)
    devices, batches = dict(db.execute(held).all()), dict(db.execute(waiting).all())
    query = select(Run).filter_by(finished_at=None).options(selectinload(Run.groups))
    runs = db.scalars(query.order_by(Run.priority.desc(), Run.id).limit(_MOST_LISTED))
    return [OpenRun(summary(run), devices.get(run.id, 0), batches.get(run.id, 0)) for run in runs]


def workers(db: Transaction) -> Sequence[Worker]:
    query = select(Worker).filter_by(scope=db.store.scope).order_by(Worker.role, Worker.name)
    return db.scalars(query.limit(_MOST_LISTED)).all()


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
