"""Who is in the way of a run that has devices and builders, and waits for its turn on them."""

from collections import Counter
from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, func, select

from testrack.messages.runs import BuildState
from testrack.server.runs import builds
from testrack.server.runs.leasing import dispatch
from testrack.server.scheduling import assignment, reasons
from testrack.server.store import roster
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Run
from testrack.server.store.schema.work import Device, Lease, Worker


def on_devices(db: Transaction, run: Run, device_ids: Collection[int]) -> list[str]:
    return _holders(db, run, Lease.device_id.in_(device_ids)) if device_ids else []


def on_builders(db: Transaction, run: Run) -> list[str]:
    if not (queued := [build for build in run.builds if build.state is BuildState.QUEUED]):
        return []
    builders, load = builds.builders(db), Counter(dispatch.held_builds(db).values())
    waits = []
    for build in queued:
        willing = builds.willing(build, builders)
        if willing and all(load[builder.id] >= builder.slots for builder in willing):
            holders = _holders(db, run, Lease.worker_id.in_([builder.id for builder in willing]))
            waits.append(": ".join([f'build "{build.name}" waits for a free builder', *holders[:1]]))
    return waits


def ahead(db: Transaction) -> dict[int, int]:
    """By run, another one that is first in line for a device which both wait for."""
    runs = db.scalars(select(Run).filter_by(scope=db.store.scope, finished_at=None)).all()
    return assignment.ahead(dispatch.demands(db, dispatch.priorities_of(db, runs), roster.candidates(db)))


def _holders(db: Transaction, run: Run, is_wanted: ColumnElement[bool]) -> list[str]:
    """The highest priority first."""
    is_ending = Lease.yielding | Run.finished_at.is_not(None)
    hold = (Run.id, Run.priority, Lease.priority, is_ending)
    held = (
        select(*hold, func.min(func.coalesce(Device.name, Worker.name)), func.count())
        .select_from(Lease)
        .join(Lease.run)
        .join(Lease.worker)
        .outerjoin(Lease.device)
        .where(is_wanted, Run.id != run.id)
    )
    rows: Sequence[tuple[int, int, int, bool, str, int]] = db.execute(
        held.group_by(*hold).order_by(Lease.priority.desc(), Run.id)
    ).all()
    return [
        f"run {run_id} ({reasons.priority(own, aged)}) {'is giving up' if ending else 'holds'} "
        + reasons.some(name, count)
        for run_id, own, aged, ending, name, count in rows
    ]
