"""Hearing from workers: who is online, with which devices, and who holds each lease."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, select

from testrack.core.wire.sync import LeaseReport, Sync
from testrack.messages.runs import Status
from testrack.server.runs.leasing import leases
from testrack.server.runs.leasing.enrolment import SEEN_WITHIN_S, Admission, admit, enrolled
from testrack.server.store import roster
from testrack.server.store.database import Transaction
from testrack.server.store.schema.work import Lease, Worker

_RENEWALS_PER_LEASE = 8
_MISSED_HEARTBEATS = 3
_SLACK_S = 2
# Making a statement costs more than running it, and every sync needs these.
_WORKERS = select(Worker).where(Worker.scope == bindparam("scope"), Worker.name.in_(bindparam("names")))
_LEASES = select(Lease).where(Lease.id.in_(bindparam("ids")))


class Claim(NamedTuple):
    """A report that comes from the rightful holder of a live lease."""

    lease: Lease
    report: LeaseReport
    sync: Sync


class Heard(NamedTuple):
    admissions: list[Admission]
    """For each sync."""
    claims: list[Claim]
    is_news: bool
    """A worker or its devices have changed."""


def hear(db: Transaction, syncs: Sequence[Sync], lease_s: float, heartbeat_s: float) -> Heard:
    stale = db.now - lease_s / _RENEWALS_PER_LEASE
    named = db.scalars(_WORKERS, {"scope": db.store.scope, "names": [sync.name for sync in syncs]})
    known = {(worker.role, worker.name): worker for worker in named}
    workers = [known.get((sync.role, sync.name)) or enrolled(db, sync) for sync in syncs]
    silence_s = min(lease_s, _MISSED_HEARTBEATS * heartbeat_s + _SLACK_S)
    admissions = [admit(db, worker, sync, silence_s) for worker, sync in zip(workers, syncs, strict=True)]
    ids = [report.id for sync in syncs for report in sync.leases]
    live = {lease.id: lease for lease in db.scalars(_LEASES, {"ids": ids})} if ids else {}
    claims, is_news = [], False
    for worker, sync, admission in zip(workers, syncs, admissions, strict=True):
        if admission is not Admission.ADMITTED:
            continue
        is_news |= sync.devices is not None or not worker.online or worker.slots != sync.slots
        worker.online, worker.slots = True, sync.slots
        if worker.seen_at <= max(stale, db.now - SEEN_WITHIN_S):
            worker.seen_at = db.now
        if sync.devices is not None:
            roster.register(db, worker, sync.devices)
        for report in sync.leases:
            lease = live.get(report.id)
            if lease and lease.worker_id == worker.id and lease.holder in (None, report.holder):
                _renew(db, lease, report, stale)
                claims.append(Claim(lease, report, sync))
    claims = [claim for claim in claims if claim.lease in db]  # Less those that were taken back.
    with db.no_autoflush:  # The renewals are written with the rest.
        runs = {claim.lease.run for claim in claims}
    for run in runs:
        run.unclaimed_at = None
        if run.status is Status.QUEUED:
            run.status, run.started_at = Status.RUNNING, db.now
    return Heard(admissions, claims, is_news)


def _renew(db: Transaction, lease: Lease, report: LeaseReport, stale: float) -> None:
    # Renewing is free when the row is written anyway.
    if lease.holder is None or report.events or lease.seen_at <= stale:
        lease.holder, lease.seen_at = report.holder, db.now
    # After a power cut or a restore, later events could be put down to the wrong batch.
    has_gap = report.sent > lease.received
    if why := report.given_up or (has_gap and "the server has lost some of what this worker reported"):
        leases.take_back(db, lease, why, is_loss=True)
