"""Moving a run on by as much as can be done now."""

from collections.abc import Sequence

from sqlalchemy import exists, select

from orchestrator.messages.runs import Blame, RunKind, Status
from orchestrator.runs import builds, closing, leases, planning, queues
from orchestrator.runs.problems import note_on, title
from orchestrator.runs.unfinished import write_off
from orchestrator.scheduling.eligibility import Candidate
from orchestrator.scheduling.reasons import why_none
from orchestrator.store import roster
from orchestrator.store.columns import require_readable
from orchestrator.store.database import FARM, Transaction
from orchestrator.store.schema.runs import AT_ONCE, Run
from orchestrator.store.schema.work import Batch, Lease, Queue, Worker

_LOOK_AGAIN_S = 1
_GROUPS_A_SECOND = 200
"""A look reads every group, so a run with more of them is looked at less often."""
_MOST_WAITS_NAMED = 3
_CLAIMED_WITHIN_S = 5
_LEAST_CLAIM_PATIENCE_S = 90
"""Past the usual lease, after which the work of a worker that is simply dead goes to another."""
_LOCAL_PATIENCE_S = 20
"""How long a local run waits for a device that has gone."""


def advance(db: Transaction, run: Run, devices: Sequence[Candidate]) -> bool:
    """Once its own work is done, the run ends, unless it has a question to answer. That gives True."""
    require_readable(run.submission, *(each.work for each in run.builds), *(each.plan for each in run.groups))
    run.due_at = db.now + max(_LOOK_AGAIN_S, len(run.groups) / _GROUPS_A_SECOND)
    if waits := builds.supervise(db, run):
        waits = roster.outdated_builders(db) + waits
    if run.snapshot and run.unplanned:
        waits += planning.plan(db, run, devices)
    waits += _tend_groups(db, run, devices)
    waits += _tend_unclaimed(db, run, is_stuck=bool(waits))
    if run.status.is_final:
        return False
    is_building = not all(build.state.is_final for build in run.builds)
    if is_building or (run.snapshot and run.unplanned) or not all(group.closed for group in run.groups):
        if closing.has_failed_fast(run):
            closing.abort(db, run, Status.FAILED, "--fail-fast stopped the run", Blame.NOTICE)
            return False
        run.waiting = "; ".join(list(dict.fromkeys(waits))[:_MOST_WAITS_NAMED]) or None
        return False
    if run.submission.inquiry or run.kind is RunKind.NIGHTLY:
        return True
    closing.finish(db, run)
    return False


def _tend_unclaimed(db: Transaction, run: Run, *, is_stuck: bool) -> list[str]:
    """Workers that are heard from, but that Redis does not reach, would be granted leases for ever."""
    of_run = select(Worker.role, Worker.name, Lease.holder).join(Lease).filter_by(run_id=run.id)
    granted = db.execute(of_run.order_by(Lease.holder.is_(None)).limit(1)).first()
    if granted.holder if granted else is_stuck:
        run.unclaimed_at = None
    elif granted:
        run.unclaimed_at = run.unclaimed_at or db.now
        role, name, _ = granted
        reason = leases.unclaimed(role, name)
        if db.now - run.unclaimed_at > max(run.submission.job.queue_timeout, _LEAST_CLAIM_PATIENCE_S):
            closing.abort(db, run, Status.ERROR, reason)
        elif db.now - run.unclaimed_at > _CLAIMED_WITHIN_S:
            return [reason]
    return []


def _tend_groups(db: Transaction, run: Run, devices: Sequence[Candidate]) -> list[str]:
    has_batches = exists().where(Batch.queue_id == Queue.id)
    is_running = has_batches.where(Batch.lease_id == Lease.id, Lease.run_id == run.id)
    unfinished = db.execute(select(Queue, is_running).where(Queue.run_id == run.id, has_batches)).all()
    busy_groups = {queue.group_id for queue, _ in unfinished}
    if done := [group for group in run.groups if not group.closed and group.id not in busy_groups]:
        closing.close_groups(db, done)
    is_served = any(running for _, running in unfinished)
    waits = []
    for queue, running in unfinished:
        queue.held = queue.held and queues.awaits_reference(queue.group)
        if running or queue.held:
            queue.starved_at = None
        elif wait := _tend_idle_queue(db, queue, devices, is_served=is_served):
            waits.append(f"{title(queue.group)} {wait}")
    return waits


def _tend_idle_queue(
    db: Transaction, queue: Queue, devices: Sequence[Candidate], *, is_served: bool
) -> str | None:
    """Say what it waits for, and write its tests off once waiting is hopeless."""
    group = queue.group
    takers = queues.takers(queue, devices)
    if not takers and group.pin and group.plan.movable:
        group.pin = None
        takers = queues.takers(queue, devices)
    if any(device.ready for device in takers):
        queue.starved_at = None
        has_its_turn = is_served or any(device.free for device in takers)
        return None if has_its_turn else "waits for a device that other runs hold"
    queue.starved_at = queue.starved_at or db.now
    patience_s = group.run.submission.job.queue_timeout
    if db.store.scope != FARM and not takers:
        patience_s = min(patience_s, _LOCAL_PATIENCE_S)
    known = [device for device in roster.describe(db) if group.pin in (None, device.name)]
    reason = f"has no device: {why_none([group.plan.fit], known)}"
    if db.now - queue.starved_at >= patience_s:
        for batch in db.scalars(select(Batch).filter_by(queue_id=queue.id)).all():
            write_off(db, group, batch.tests, f"it {reason}")
            db.delete(batch)
        note_on(db, group, Blame.FARM, f"it {reason}")
        group.run.due_at = AT_ONCE
    return reason
