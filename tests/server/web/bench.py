"""A farm behind the dashboard, whose workers and reconciler are stepped by hand."""

from collections import Counter

from sqlalchemy import select, update

from testrack.core.devices import Device, Facts, Health
from testrack.core.job_file.job import Job
from testrack.core.sources import Snapshot
from testrack.core.storage.bundle import Bundle, File
from testrack.core.wire.events import Done, Listed
from testrack.core.wire.sync import LeaseReport, Sync
from testrack.messages.submission import Submission
from testrack.server.runs.intake import Intake
from testrack.server.runs.submitting.new_run import submit
from testrack.server.store.schema.runs import AT_ONCE, Run
from testrack.server.store.schema.work import Lease


def device(name, platform="linux-x86_64", state="ready"):
    return Device(name=name, facts=Facts(platform=platform, abis=()), health=Health(state=state))


class Bench:
    """Its workers' clocks always read 0."""

    def __init__(self, site, *devices):
        self.store, self.reconciler, self.devices = site.store, site.reconciler, devices
        self._sent = Counter()
        self.sync()
        files = {"t": File(sha256=self.store.blobs.put([b"#!/bin/sh"]), size=9)}
        self.tree = Snapshot(bundle=self.store.blobs.put_bundle(Bundle(files=files)), commit="a" * 40)

    def submit(self, suite=None, asked=None, **keys):
        """`asked` has fields of the submission, and `keys` are the job's."""
        job = Job.model_validate({"name": "job", "suites": {"it": {"gtest": "t"} | (suite or {})}} | keys)
        with self.store.write() as db:
            run_id = submit(db, Submission(job=job, **{"source": self.tree} | (asked or {}))).id
        self.reconcile()
        return run_id

    def reconcile(self):
        """Twice, so that the runs' reasons know of the leases that were granted."""
        for _ in range(2):
            with self.store.write() as db:
                db.execute(update(Run).values(due_at=AT_ONCE))
            self.reconciler.reconcile()

    def sync(self, *reports, role="agent", name="bench", slots=8):
        devices = self.devices if role == "agent" else None
        message = Sync(role=role, name=name, clock=0, slots=slots, devices=devices, leases=reports)
        with self.store.write() as db:
            return Intake(db, [message], lease_s=60).answer()[0].leases

    def tell(self, run_id, *events, idle=False, **worker):
        """As the holder of the run's one lease."""
        with self.store.read() as db:
            lease_id = db.scalars(select(Lease.id).filter_by(run_id=run_id)).one()
        report = LeaseReport(id=lease_id, holder="it", sent=self._sent[lease_id], events=events, idle=idle)
        self._sent[lease_id] += len(events)
        return self.sync(report, **worker)["it"]

    def start(self, *tests, **keys):
        """A run whose device has been handed the tests."""
        run_id = self.submit(**keys)
        self.tell(run_id, idle=True)
        assert self.tell(run_id, Listed(tests=tests), Done(), idle=True).work.tests
        return run_id
