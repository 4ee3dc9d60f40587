"""A schedule's runs on the real server's steps, with a builder and an agent that play a story."""

from dataclasses import dataclass, field
from hashlib import sha1

from sqlalchemy import select

from testrack.core.devices import Device, Facts, Health, State
from testrack.core.job_file.job import Job
from testrack.core.sources import GitSource, Snapshot
from testrack.core.storage.bundle import Bundle, File
from testrack.core.vulkan.profile import Profile
from testrack.core.wire.events import BuildFailed, Built, CheckedOut, Done, Listed
from testrack.core.wire.sync import LeaseReport, Sync
from testrack.core.wire.work import BuildWork, CheckoutWork
from testrack.messages.submission import Submission
from testrack.server.reconciler import Reconciler
from testrack.server.runs.intake import Intake
from testrack.server.runs.submitting.new_run import submit
from testrack.server.store.schema.runs import AT_ONCE, Run
from testrack.server.store.schema.work import Lease
from testrack.server.triggers.nightly import reporting
from testrack.server.triggers.outbox import queue
from tests.server.runs.steps import NoBroker
from tests.server.triggers.outbox.stepped import SteppedServer

_MOST_STEPS = 2000


@dataclass
class Commit:
    tests: tuple
    builds: bool = True
    facts: dict = field(default_factory=dict)
    """Whatever else the story needs."""
    name: str = ""


def gpu(name, driver, version="1"):
    profile = Profile(gpu=name, driver=driver, driver_version=version, vulkan="1.3")
    return Facts(platform="linux-x86_64", abis=(), profile=profile)


class ScriptedFarm(SteppedServer):
    """`execute(commit, device, test)` gives the attempts of one execution."""

    def __init__(self, store, devices, execute):
        schedule = {"cron": "0 0 29 2 *", "git": "/nowhere", "job": "job.yaml"}
        super().__init__(store, schedules={"nightly": schedule})
        self.devices, self.away, self.commits = devices, set(), []
        self._execute, self._reconciler = execute, Reconciler(store, NoBroker(), 3600)
        file = File(sha256=store.blobs.put([b"#!/bin/sh"]), size=9)
        self._bundle = store.blobs.put_bundle(Bundle(files={"t": file}))

    def commit(self, tests, *, builds=True, **facts):
        name = sha1(str(len(self.commits)).encode()).hexdigest()
        self.commits.append(Commit(tuple(tests), builds, facts, name))
        return self.commits[-1]

    def at(self, name):
        return next(commit for commit in self.commits if commit.name == name)

    def fire(self, suite=(), **keys):
        """A night at the latest commit."""
        self._sync("agent")
        self._sync("builder")
        job = {"name": "job", "suites": {"ops": {"gtest": "t", **dict(suite)}}, **keys}
        source = GitSource(url="/nowhere", ref=self.commits[-1].name)
        with self.store.write() as db:
            key = f"night/{len(self.runs)}"
            run = submit(
                db,
                Submission(
                    job=Job.model_validate(job), source=source, schedule="nightly", branch="main", key=key
                ),
            )
            queue.once(db, reporting.COMPARE, run.id, after=run)
            return run.id

    def play(self, until, *, held=(), batches=None):
        """The leases of `held` runs are left alone, and each lease gets no more than `batches` done."""
        for _ in range(_MOST_STEPS):
            self._reconciler.reconcile()
            with self.store.read() as db:
                if until(db):
                    return
                leases = db.execute(select(Lease.id, Lease.build_id, Run).join(Run)).all()
            for lease_id, build_id, run in leases:
                if run.id not in held:
                    self._serve(lease_id, "builder" if build_id else "agent", run, batches)
            if not leases:  # Time passes.
                with self.store.write() as db:
                    for run in db.scalars(select(Run).filter_by(finished_at=None)):
                        run.due_at = AT_ONCE
        raise TimeoutError([run.waiting for run in self.runs if run.waiting])

    def finish(self, run_id):
        self.play(lambda db: db.get_one(Run, run_id).status.is_final)
        return self.report(run_id)

    def settle(self):
        """Until every run has ended, and no entry is left."""
        for _ in range(2):
            self.play(lambda db: not db.scalar(select(Run.id).filter_by(finished_at=None)))
            self.skip_pauses()
            self.work()

    def _serve(self, lease_id, role, run, batches):
        sent, events, done = 0, (), 0
        while True:
            is_idle = done != batches
            report = LeaseReport(id=lease_id, holder=str(lease_id), sent=sent, events=events, idle=is_idle)
            if not (reply := self._sync(role, report)[report.holder]).work:
                return
            sent += len(events)
            events = self._events(reply.work, run, reply.device)
            done += bool(getattr(reply.work, "tests", None))

    def _events(self, work, run, device):
        if isinstance(work, CheckoutWork):
            names = [commit.name for commit in self.commits]
            at, since = names.index(work.source.ref), work.source.history_since
            tree = Snapshot(
                bundle=self._bundle, commit=names[at], parents=names[at - 1 : at], subject=f"No. {at}"
            )
            return CheckedOut(
                snapshot=tree, history=names[names.index(since) + 1 : at + 1] if since else ()
            ), Done()
        commit = self.at(run.commit)
        if isinstance(work, BuildWork):
            built = Built(key=self._bundle, bundle=self._bundle, cached=False)
            return built if commit.builds else BuildFailed(message="it does not compile"), Done()
        if work.tests is None:
            return Listed(tests=commit.tests), Done()
        tests = [test for test in work.tests for _ in range(work.repeat)]
        return *(attempt for test in tests for attempt in self._execute(commit, device, test)), Done()

    def _sync(self, role, *reports):
        devices = [
            Device(
                name=name, facts=facts, health=Health(state=State.GONE if name in self.away else State.READY)
            )
            for name, facts in self.devices.items()
        ]
        offer = {"devices": devices} if role == "agent" else {}
        message = Sync(role=role, name=role, clock=0, slots=4, leases=reports, **offer)
        with self.store.write() as db:
            return Intake(db, [message], lease_s=3600).answer()[0].leases
