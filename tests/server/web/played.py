"""Runs of the job "engine" on two GPUs, through the server's real steps, with results that a test chooses."""

from testrack.core.devices import Device, Facts, Health, State
from testrack.core.job_file.job import Job
from testrack.core.vulkan.profile import Profile
from testrack.core.wire.events import Attempt
from testrack.core.wire.sync import Sync
from testrack.server.runs.intake import Intake
from testrack.server.store.schema.work import Lease
from tests.server.runs.lab import Lab

LLVMPIPE = "llvmpipe (LLVM 15.0.6, 256 bits)"
SUITE = {"gtest": "t", "each": "driver", "retries": 0}


def device(driver, gpu, **keys):
    limits = {"max_workgroup_size": (64, 64, 64), "max_workgroup_invocations": 64}
    profile = Profile(gpu=gpu, driver=driver, vulkan="1.3", **limits, **keys)
    facts = Facts(platform="linux-x86_64", abis=(), profile=profile)
    return Device(name=driver, facts=facts, health=Health(state=State.READY))


def passing(*tests, **keys):
    return [{"test": test, "outcome": "passed"} | keys for test in tests]


def failing(*tests, **keys):
    return passing(*tests, outcome="failed", **keys)


class Played(Lab):
    def __init__(self, store):
        super().__init__(store)
        self.devices = [
            device("lavapipe", LLVMPIPE, features_on=("shaderInt8",)),
            device("swiftshader", "SwiftShader Device", features_off=("shaderInt8",)),
        ]
        self.job, self.files = {"suites": {"ops": SUITE}}, {"t": b"#!/bin/sh"}

    def play(self, attempts, commit="a", *, on=None, tree=None, **keys):
        """The run's id. `on` has other attempts, by device."""
        self._on = {name: [Attempt(**each) for each in own] for name, own in (on or {}).items()}
        source = self.tree(self.files, **{"commit": commit * 40, "branch": "main"} | (tree or {}))
        job = Job.model_validate({"name": "engine"} | self.job)
        return self.run(job, source, [Attempt(**each) for each in attempts], **keys)[0].id

    def _serve(self, lease_id, listed, attempts):
        with self.store.read() as db:
            name = db.get_one(Lease, lease_id).device.name
        super()._serve(lease_id, listed, self._on.get(name, attempts))

    def _sync(self, *reports):
        message = Sync(role="agent", name="lab", clock=0, slots=2, devices=self.devices, leases=reports)
        return self.store.transact(lambda db: Intake(db, [message], lease_s=600).answer()[0].leases)
