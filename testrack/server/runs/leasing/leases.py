"""The end of a batch or a lease. What was not done goes back to the queue; what was is kept."""

from collections.abc import Sequence

from sqlalchemy import select, update

from testrack.messages.runs import Blame
from testrack.server.runs import builds
from testrack.server.runs.planning import queues
from testrack.server.runs.problems import note, note_on
from testrack.server.runs.recording.containment import contained
from testrack.server.runs.recording.unfinished import owed, write_off
from testrack.server.store import spans
from testrack.server.store.database import Transaction
from testrack.server.store.results import durations
from testrack.server.store.schema.runs import AT_ONCE, Span
from testrack.server.store.schema.work import Batch, Lease, Queue, Worker

_MOST_LOSSES = 5


def is_complete(batch: Batch) -> bool:
    return batch.executed >= (1 if batch.tests is None else len(batch.tests) * batch.repeat)


def settle(db: Transaction, batch: Batch, *, is_loss: bool) -> None:
    """`is_loss` is false when the holder was told to stop early, or never began."""
    if is_complete(batch):
        db.delete(batch)
        return
    losses = _losses_in_a_row(batch, is_loss=is_loss)
    if losses >= _MOST_LOSSES:
        _give_up(db, batch, losses)
        db.delete(batch)
    elif batch.tests is None:
        batch.lease_id, batch.losses = None, losses
    else:
        _requeue(db, batch.queue, batch.tests, losses, is_loss=is_loss)
        db.delete(batch)


def _losses_in_a_row(batch: Batch, *, is_loss: bool) -> int:
    if batch.executed:
        return 0
    return batch.losses + 1 if is_loss else batch.losses


def _give_up(db: Transaction, batch: Batch, losses: int) -> None:
    group = batch.queue.group
    incidents = [problem.message for problem in group.run.problems if problem.blame is Blame.INCIDENT]
    reason = "; ".join([f"given up after {losses} tries that got nowhere", *incidents[-1:]])
    write_off(db, group, batch.tests, reason)
    note_on(db, group, Blame.FARM, reason)


def _requeue(db: Transaction, queue: Queue, tests: Sequence[str], losses: int, *, is_loss: bool) -> None:
    by_repeat: dict[int, list[str]] = {}
    for test, times in owed(db, queue.group, tests).items():
        by_repeat.setdefault(times, []).append(test)
    history = durations(db, queue.group, tests)
    for repeat, rest in by_repeat.items():
        # The next test may be what took the device down. Alone, it cannot hide behind the others.
        parts = [rest[:1], rest[1:]] if is_loss else [rest]
        for part in filter(None, parts):
            queues.enqueue(db, queue, part, history, repeat=repeat, losses=losses)


def end(db: Transaction, lease: Lease, *, is_loss: bool = True) -> None:
    lease.run.served_at, lease.run.due_at = db.now, AT_ONCE
    if span := spans.so_far(lease, lease.seen_at):
        db.add(span)
    if lease.build:
        builds.take_back(db, lease.build, was_started=is_loss)
    db.delete(lease)


def expire(db: Transaction, silent_since: float) -> None:
    """Take back the work of those who have not been heard from."""
    is_silent = (Worker.scope == db.store.scope) & Worker.online & (Worker.seen_at < silent_since)
    db.execute(update(Worker).where(is_silent).values(online=False))
    silent = select(Lease).join(Worker).where(Worker.scope == db.store.scope, Lease.seen_at < silent_since)
    for lease in db.scalars(silent).all():
        if lease in db and not lease.holder and lease.worker.online:
            with contained(db, lease.run_id):
                _blame_holder(db, lease, unclaimed(lease.worker.role, lease.worker.name))
        if lease in db:
            take_back(db, lease, f"{lease.worker.role} {lease.worker.name} went silent", is_loss=True)


def unclaimed(role: str, name: str) -> str:
    return f"{role} {name} does not take up its work; see that it runs, and has the server's Redis"


def take_back_all(db: Transaction, worker: Worker, why: str, *, is_loss: bool) -> None:
    for lease in db.scalars(select(Lease).filter_by(worker_id=worker.id)).all():
        take_back(db, lease, why, is_loss=is_loss)


def take_back(db: Transaction, lease: Lease, why: str, *, is_loss: bool) -> None:
    """End a lease without its holder. `is_loss` counts it against the work, if that had begun."""
    if lease not in db:  # It went with its run, over which an earlier lease tripped.
        return
    is_loss = is_loss and lease.holder is not None
    with contained(db, lease.run_id):
        if lease.holder:
            _blame_holder(db, lease, why)
        if batch := db.scalar(select(Batch).filter_by(lease_id=lease.id)):
            settle(db, batch, is_loss=is_loss)
        end(db, lease, is_loss=is_loss)


def _blame_holder(db: Transaction, lease: Lease, why: str) -> None:
    if not lease.run.status.is_final:
        fault(db, lease, lease.lane, why)


def fault(db: Transaction, lease: Lease, lane: str, message: str, log: bytes = b"") -> None:
    note(db, lease.run, Blame.INCIDENT, f"{lane}: {message}", log=log)
    label = message.replace("\0", "")[:200]
    db.add(Span(run_id=lease.run_id, lane=lane, activity="fault", label=label, started=db.now, ended=db.now))
