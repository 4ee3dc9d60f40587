"""Whole runs, child runs included, on the real server's steps, with agents that play a script."""

import time

from sqlalchemy import select

from testrack.core.devices import Device, Facts, Health, State
from testrack.core.sources import Snapshot
from testrack.core.storage.bundle import Bundle, File
from testrack.core.vulkan.profile import Profile
from testrack.core.wire.events import Done, Listed
from testrack.core.wire.sync import LeaseReport, Sync
from testrack.messages.submission import Submission
from testrack.server.reconciler import Reconciler
from testrack.server.runs.intake import Intake
from testrack.server.runs.submitting.new_run import submit
from testrack.server.store import results, runs
from testrack.server.store.schema.runs import Run
from testrack.server.store.schema.work import Lease
from tests.server.runs.steps import NoBroker

_PATIENCE_S = 60


class Lab:
    def __init__(self, store):
        self.store, self._reconciler = store, Reconciler(store, NoBroker(), 600)
        self.drivers = ("one",)
        """A device for each."""

    def tree(self, files, **keys):
        blobs = self.store.blobs
        stored = {name: File(sha256=blobs.put([data]), size=len(data)) for name, data in files.items()}
        return Snapshot(bundle=blobs.put_bundle(Bundle(files=stored)), **keys)

    def run(self, job, source, attempts, listing=None, **keys):
        """The report and the results. A test gives those of `attempts` that are its own, or its cases'."""
        tests = tuple(dict.fromkeys(each.case_of or each.test for each in attempts))
        listed = Listed(tests=tests, **listing or {})
        self._sync()
        with self.store.write() as db:
            run_id = submit(db, Submission(job=job, source=source, **keys)).id
        deadline = time.monotonic() + _PATIENCE_S
        while time.monotonic() < deadline:
            self._reconciler.reconcile()
            with self.store.read() as db:
                if (run := db.get_one(Run, run_id)).status.is_final:
                    return runs.report(db, run), list(results.every(db, run))
                leases = db.scalars(select(Lease.id)).all()
            for lease_id in leases:
                self._serve(lease_id, listed, attempts)
        raise TimeoutError(run.waiting)

    def _serve(self, lease_id, listed, attempts):
        sent, events = 0, ()
        while True:
            report = LeaseReport(id=lease_id, holder=str(lease_id), sent=sent, events=events, idle=True)
            if not (work := self._sync(report)[report.holder].work):
                return
            sent += len(events)
            asked = (each for each in attempts if (each.case_of or each.test) in work.tests)
            events = (listed, Done()) if work.tests is None else (*asked, Done())

    def _sync(self, *reports):
        devices = [_device(driver) for driver in self.drivers]
        message = Sync(role="agent", name="lab", clock=0, slots=len(devices), devices=devices, leases=reports)
        with self.store.write() as db:
            return Intake(db, [message], lease_s=600).answer()[0].leases


def _device(driver):
    facts = Facts(platform="linux-x86_64", abis=(), profile=Profile(gpu="gpu", driver=driver, vulkan="1.3"))
    return Device(name=driver, facts=facts, health=Health(state=State.READY))
