"""Answering workers' syncs: claims, heartbeats, events, and the next batch for each idle device."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from testrack.core.devices import State
from testrack.core.outcomes import AttemptRole
from testrack.core.wire import events
from testrack.core.wire.sync import LeaseReply, Pace, Sync, SyncReply
from testrack.core.wire.work import Order, Work
from testrack.messages.runs import Blame, BuildState
from testrack.server.runs import builds
from testrack.server.runs.leasing import leases
from testrack.server.runs.leasing.claims import Claim, hear
from testrack.server.runs.leasing.enrolment import Admission
from testrack.server.runs.planning import listing, queues
from testrack.server.runs.problems import note_on
from testrack.server.runs.recording.closing import has_failed_fast
from testrack.server.runs.recording.recorder import Arrival, record
from testrack.server.scheduling.eligibility import Candidate
from testrack.server.store import roster
from testrack.server.store.bulk import flush_numbers, insert_all
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import AT_ONCE, Group, Span
from testrack.server.store.schema.work import Batch, Lease
from testrack.server.verdicts.judging import is_lost

_PROGRESS = ("received", "seen_at", "activity", "label", "since")


class Intake:
    """Syncs of different workers in one transaction, so that a reply acknowledges all its events or none."""

    def __init__(
        self, db: Transaction, syncs: Sequence[Sync], lease_s: float, pace: Pace | None = None
    ) -> None:
        self._db, self._syncs, self._lease_s, self._pace = db, syncs, lease_s, pace or Pace()
        self._batches: dict[int | None, Batch] = {}
        self._arrivals: dict[Group, list[Arrival]] = defaultdict(list)
        self._spans: list[dict[str, Any]] = []
        self._last_workdirs: dict[int, str] = {}
        """By lease: that of the batch which it has just done."""
        self.is_news = False
        """There may be something for the reconciler to do."""

    def answer(self) -> list[SyncReply]:
        db = self._db
        admissions, claims, self.is_news = hear(db, self._syncs, self._lease_s, self._pace.heartbeat_s)
        with_news = [claim.lease.id for claim in claims if claim.report.events or claim.report.idle]
        self._batches = queues.held_by(db, with_news)
        released = {claim.lease.id for claim in claims if self._take_events(claim)}
        flush_numbers(db, [claim.lease for claim in claims if claim.report.events], *_PROGRESS)
        flush_numbers(db, [batch for batch in self._batches.values() if batch.executed], "executed")
        self._record_attempts()
        insert_all(db, Span, self._spans)
        wanting = [claim for claim in claims if _wants_work(claim) and claim.lease.id not in released]
        self._refill([claim.lease for claim in wanting])
        work = {claim.lease.id: self._work(claim.lease) for claim in wanting}
        replies = {claim.report.holder: self._reply(claim, work.get(claim.lease.id)) for claim in claims}
        lost = LeaseReply(order=Order.STOP)
        return [
            SyncReply(
                leases={each.holder: replies.get(each.holder, lost) for each in sync.leases},
                pace=self._pace,
                standby=admission is Admission.STANDBY,
                refusal=_twin_refusal(sync) if admission is Admission.TWIN else None,
            )
            for sync, admission in zip(self._syncs, admissions, strict=True)
        ]

    def _take_events(self, claim: Claim) -> bool:
        """Whether the holder has given the lease up."""
        lease, report, _ = claim
        resent = max(0, lease.received - report.sent)
        unseen = report.events[resent:]
        lease.received += len(unseen)
        others = [event for event in unseen if event.kind != "attempt"]
        is_open = not lease.run.status.is_final
        self._take_attempts(lease, [event for event in unseen if is_open and event.kind == "attempt"])
        for event in others:
            if is_open or event.kind == "span":  # The time that a cancelled run took still counts.
                self._take(claim, event)
        return any(event.kind == "done" and event.release for event in others)

    def _take_attempts(self, lease: Lease, attempts: list[events.Attempt]) -> None:
        if attempts and (batch := self._batches.get(lease.id)):
            device = _candidate(self._db, lease)
            arrivals = self._arrivals[batch.queue.group]
            arrivals.extend(Arrival(each, device.name, device.kind_id) for each in attempts)
            batch.executed += sum(
                each.role is AttemptRole.PLANNED and not each.case_of and not is_lost(each)
                for each in attempts
            )

    def _take(self, claim: Claim, event: events.Event) -> None:
        db, lease, batch = self._db, claim.lease, self._batches.get(claim.lease.id)
        lane = lease.device.name if lease.device else claim.sync.name
        match event:
            case events.Listed() if batch and batch.tests is None and not batch.executed:
                batch.executed = 1
                lease.run.due_at, self.is_news = AT_ONCE, True
                members = queues.members(batch.queue.group, roster.candidates(db))
                listing.schedule(db, batch.queue.group, event, members or [_candidate(db, lease)])
            case events.Trouble(blame="suite") if batch:
                note_on(db, batch.queue.group, Blame.SUITE, event.message, event.log)
                if batch.tests is None:  # A listing that the suite itself spoils is not tried again.
                    batch.executed += 1
            case events.Trouble():
                leases.fault(db, lease, lane, event.message, event.log)
            case events.Output():
                db.store.logs.add_output(lease.run_id, event.log)
            case events.Began():
                lease.activity, lease.label = event.activity, _label(lease, batch)
                lease.since = event.started + db.now - claim.sync.clock
            case events.Span():
                if event.activity == lease.activity:  # Files may be put back in the middle of a batch.
                    lease.since = None
                self._spans.append(self._span(claim, lane, _label(lease, batch), event))
            case events.Done():
                lease.since = None
                self._settle(claim)
            case events.CheckedOut() | events.Built() | events.BuildFailed() | events.Declined():
                if lease.build:
                    builds.record(db, lease.build, lane, event)

    def _span(self, claim: Claim, lane: str, label: str, span: events.Span) -> dict[str, Any]:
        skew_s = self._db.now - claim.sync.clock
        times = {"started": span.started + skew_s, "ended": span.ended + skew_s}
        what = {"activity": span.activity, "label": label, "bytes_pushed": span.bytes_pushed}
        return {"run_id": claim.lease.run_id, "lane": lane} | what | times

    def _record_attempts(self) -> None:
        for group, arrivals in self._arrivals.items():
            record(self._db, group, arrivals)
        self._arrivals.clear()

    def _settle(self, claim: Claim) -> None:
        if (batch := self._batches.pop(claim.lease.id, None)) is None:
            return
        self._last_workdirs[claim.lease.id] = batch.queue.group.plan.payload.workdir
        if not leases.is_complete(batch):
            self._record_attempts()
            self.is_news = True
        met_a_failure = claim.lease.run.submission.fail_fast and batch.executed > 0
        was_told_to_stop = claim.lease.yielding or _is_draining(claim) or met_a_failure
        leases.settle(self._db, batch, is_loss=not was_told_to_stop)

    def _refill(self, idle: list[Lease]) -> None:
        by_run: dict[int, list[Lease]] = defaultdict(list)
        for lease in idle:
            if lease.device and lease.device.state is State.READY and lease.id not in self._batches:
                by_run[lease.run_id].append(lease)
        for run_id, waiting in by_run.items():
            if has_failed_fast(waiting[0].run):
                continue
            taken = queues.take(self._db, run_id, [_candidate(self._db, lease) for lease in waiting])
            for lease in waiting:
                if lease.device and (batch := taken.get(lease.device.id)):
                    batch.lease_id, self._batches[lease.id] = lease.id, batch

    def _work(self, lease: Lease) -> Work | None:
        if lease.build:
            return lease.build.work if lease.build.state is BuildState.RUNNING else None
        batch, last_workdir = self._batches.get(lease.id), self._last_workdirs.get(lease.id)
        return queues.work(self._db, batch, _candidate(self._db, lease), last_workdir) if batch else None

    def _reply(self, claim: Claim, work: Work | None) -> LeaseReply:
        """An idle holder that gets no work has come to the end of its lease."""
        lease = claim.lease
        reply = LeaseReply(order=_order(lease), device=lease.device.name if lease.device else None, work=work)
        if claim.report.idle and work is None:
            self._settle(claim)
            leases.end(self._db, lease)
            self.is_news = True
        return reply


def _label(lease: Lease, batch: Batch | None) -> str:
    if lease.build:
        return lease.build.name
    return batch.queue.group.suite if batch else lease.label or ""  # A cancelled run has no batches.


def _twin_refusal(sync: Sync) -> str:
    return (
        f"another {sync.role} is already running under the name {sync.name}; "
        f"stop it, or give this one a `name` of its own under `{sync.role}:` in its settings"
    )


def _is_draining(claim: Claim) -> bool:
    return claim.sync.slots <= 0


def _wants_work(claim: Claim) -> bool:
    return claim.report.idle and not _is_draining(claim) and _order(claim.lease) is Order.CONTINUE


def _order(lease: Lease) -> Order:
    if lease.run.status.is_final:
        return Order.STOP
    return Order.YIELD if lease.yielding else Order.CONTINUE


def _candidate(db: Transaction, lease: Lease) -> Candidate:
    device = lease.device
    assert device and device.kind_id
    facts = db.facts(device.kind_id)
    return Candidate(device.id, device.name, device.kind_id, facts, lease.worker_id, ready=True, free=False)
