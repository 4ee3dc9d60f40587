"""Moving a run on by as much as can be done now."""

from collections.abc import Sequence

from sqlalchemy import exists, select

from testrack.messages.runs import Blame, RunKind, Status
from testrack.server.runs import builds
from testrack.server.runs.leasing import leases, turns
from testrack.server.runs.planning import planner, queues
from testrack.server.runs.problems import note_on, title
from testrack.server.runs.recording import closing
from testrack.server.runs.recording.unfinished import write_off
from testrack.server.scheduling.eligibility import Candidate
from testrack.server.scheduling.reasons import why_none
from testrack.server.store import roster
from testrack.server.store.columns import require_readable
from testrack.server.store.database import FARM, Transaction
from testrack.server.store.schema.runs import AT_ONCE, Run
from testrack.server.store.schema.work import Batch, Lease, Queue, Worker

_LOOK_AGAIN_S = 1
_GROUPS_A_SECOND = 200
"""A look reads every group, so a run with more of them is looked at less often."""
_MOST_WAITS_NAMED = 3
_NO_REDIS = "Redis does not answer, so no worker hears of new work"
_CLAIMED_WITHIN_S = 5
_LEAST_CLAIM_PATIENCE_S = 90
"""Past the usual lease, after which the work of a worker that is simply dead goes to another."""
_LOCAL_PATIENCE_S = 20
"""How long a local run waits for a device that has gone."""


def advance(db: Transaction, run: Run, devices: Sequence[Candidate], *, redis_answers: bool = True) -> bool:
    """Once its own work is done, the run ends, unless it has a question to answer. That gives True."""
    require_readable(run.submission, *(each.work for each in run.builds), *(each.plan for each in run.groups))
    run.due_at = db.now + max(_LOOK_AGAIN_S, len(run.groups) / _GROUPS_A_SECOND)
    waits = builds.supervise(db, run)
    if run.snapshot and run.unplanned:
        waits += planner.plan(db, run, devices)
    lacks, taken = _tend_groups(db, run, devices)
    # What a person has to mend comes before what passes by itself.
    waits += lacks + turns.on_builders(db, run) + turns.on_devices(db, run, taken)
    waits = _tend_unclaimed(db, run, is_stuck=bool(waits), redis_answers=redis_answers) + waits
    if run.status.is_final:
        return False
    is_building = not all(build.state.is_final for build in run.builds)
    if is_building or (run.snapshot and run.unplanned) or not all(group.closed for group in run.groups):
        if closing.has_failed_fast(run):
            closing.abort(db, run, Status.FAILED, "--fail-fast stopped the run", Blame.NOTICE)
            return False
        run.waiting = "; ".join(list(dict.fromkeys(waits))[:_MOST_WAITS_NAMED]) or None
        return False
    if run.submission.question or run.kind is RunKind.NIGHTLY or (run.rerun_of and run.changes):
        return True
    closing.finish(db, run)
    return False


def _tend_unclaimed(db: Transaction, run: Run, *, is_stuck: bool, redis_answers: bool) -> list[str]:
    """Workers that are heard from, but that Redis does not reach, would be granted leases for ever."""
    of_run = select(Worker.role, Worker.name, Lease.holder).join(Lease).filter_by(run_id=run.id)
    granted = db.execute(of_run.order_by(Lease.holder.is_(None)).limit(1)).first()
    if granted.holder if granted else is_stuck:
        run.unclaimed_at = None
    elif granted:
        run.unclaimed_at = run.unclaimed_at or db.now
        role, name, _ = granted
        reason = leases.unclaimed(role, name) if redis_answers else _NO_REDIS
        if db.now - run.unclaimed_at > max(run.submission.job.queue_timeout, _LEAST_CLAIM_PATIENCE_S):
            closing.abort(db, run, Status.ERROR, reason)
        elif db.now - run.unclaimed_at > _CLAIMED_WITHIN_S:
            return [reason]
    return [] if redis_answers or (granted and granted.holder) else [_NO_REDIS]


def _tend_groups(db: Transaction, run: Run, devices: Sequence[Candidate]) -> tuple[list[str], set[int]]:
    """What they lack, and the ids of the devices on which they wait for a turn."""
    has_batches = exists().where(Batch.queue_id == Queue.id)
    is_running = has_batches.where(Batch.lease_id == Lease.id, Lease.run_id == run.id)
    unfinished = db.execute(select(Queue, is_running).where(Queue.run_id == run.id, has_batches)).all()
    busy_groups = {queue.group_id for queue, _ in unfinished}
    if done := [group for group in run.groups if not group.closed and group.id not in busy_groups]:
        closing.close_groups(db, done)
    is_served = any(running for _, running in unfinished)
    lacks, taken = [], set[int]()
    for queue, running in unfinished:
        queue.held = queue.held and queues.awaits_reference(queue.group)
        if running or queue.held:
            queue.starved_at = None
            continue
        takers = _takers(queue, devices)
        if not any(device.ready for device in takers):
            lacks.append(f"{title(queue.group)} {_tend_starved_queue(db, queue, takers)}")
            continue
        queue.starved_at = None
        if not (is_served or any(device.free for device in takers)):
            taken.update(device.id for device in takers)
    return lacks, taken


def _takers(queue: Queue, devices: Sequence[Candidate]) -> list[Candidate]:
    """A group whose device has gone moves to a like one, if it may."""
    takers = queues.takers(queue, devices)
    if not takers and queue.group.pin and queue.group.plan.movable:
        queue.group.pin = None
        return queues.takers(queue, devices)
    return takers


def _tend_starved_queue(db: Transaction, queue: Queue, takers: Sequence[Candidate]) -> str:
    """Say what it waits for, and write its tests off once waiting is hopeless."""
    group = queue.group
    queue.starved_at = queue.starved_at or db.now
    patience_s = group.run.submission.job.queue_timeout
    if db.store.scope != FARM and not takers:
        patience_s = min(patience_s, _LOCAL_PATIENCE_S)
    known = [device for device in roster.describe(db) if group.pin in (None, device.name)]
    reason = f"has no device: {why_none([group.plan.fit], known, queue.requirement)}"
    if db.now - queue.starved_at >= patience_s:
        for batch in db.scalars(select(Batch).filter_by(queue_id=queue.id)).all():
            write_off(db, group, batch.tests, f"it {reason}")
            db.delete(batch)
        note_on(db, group, Blame.FARM, f"it {reason}")
        group.run.due_at = AT_ONCE
    return reason
