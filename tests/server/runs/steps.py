"""One run on one device, with the reconciler and the agent stepped by hand."""

from sqlalchemy import select

from testrack.core.devices import Device, Facts, Health, State
from testrack.core.job_file.job import Job
from testrack.core.sources import Snapshot
from testrack.core.storage.bundle import Bundle, File
from testrack.core.wire.events import Done, Listed
from testrack.core.wire.sync import LeaseReport, Sync
from testrack.messages.submission import Submission
from testrack.server.runs.advancing import advance
from testrack.server.runs.intake import Intake
from testrack.server.runs.leasing import dispatch
from testrack.server.runs.submitting.new_run import submit
from testrack.server.store import results, roster, runs
from testrack.server.store.schema.runs import Run
from testrack.server.store.schema.work import Lease

PHONE = Device(name="phone", facts=Facts(platform="linux-x86_64", abis=()), health=Health(state=State.READY))
JOB = Job.model_validate({"name": "job", "suites": {"it": {"gtest": "t"}}})


class NoBroker:
    def announce(self, role, worker, lease_id):
        """The test itself claims the lease."""


class Steps:
    def __init__(self, store, job=JOB, files=(("t", b"#!/bin/sh"),)):
        self.store, self.job, self.files = store, job, dict(files)
        self.sync()
        self.run_id = self.submit()

    def submit(self):
        with self.store.write() as db:
            blobs = self.store.blobs
            files = {
                name: File(sha256=blobs.put([data]), size=len(data)) for name, data in self.files.items()
            }
            source = Snapshot(bundle=blobs.put_bundle(Bundle(files=files)))
            return submit(db, Submission(job=self.job, source=source)).id

    def reconcile(self):
        """The id of the live lease, if there is one."""
        with self.store.write() as db:
            run = db.get_one(Run, self.run_id)
            advance(db, run, roster.candidates(db))
            dispatch.grant(db, [run], roster.candidates(db))
            return db.scalar(select(Lease.id))

    def sync(self, *reports):
        message = Sync(role="agent", name="lab", clock=0, slots=1, devices=[PHONE], leases=reports)
        with self.store.write() as db:
            return Intake(db, [message], lease_s=60).answer()[0].leases

    def tell(self, lease_id, *events, sent=0, holder="first", idle=True):
        return self.sync(LeaseReport(id=lease_id, holder=holder, sent=sent, events=events, idle=idle))[holder]

    def listed(self, *tests):
        lease_id = self.reconcile()
        assert self.tell(lease_id).work.tests is None
        assert self.tell(lease_id, Listed(tests=tests), Done()).work.tests == tests
        return lease_id

    def read(self, run_id=None):
        with self.store.read() as db:
            run = db.get_one(Run, run_id or self.run_id)
            return runs.report(db, run), list(results.every(db, run))
