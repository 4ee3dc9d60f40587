"""Where a test is asked for again, stepped by hand on the real database."""

from contextlib import closing

import pytest
from sqlalchemy import select

from testrack.core.devices import Device, Facts, Health, State
from testrack.core.job_file.job import Job
from testrack.core.sources import Snapshot
from testrack.core.storage.bundle import Bundle
from testrack.core.vulkan.profile import Profile
from testrack.core.wire.sync import Sync
from testrack.messages.submission import Place, Selection, Submission
from testrack.server.runs.advancing import advance
from testrack.server.runs.intake import Intake
from testrack.server.runs.leasing import dispatch
from testrack.server.runs.submitting.new_run import submit
from testrack.server.store import roster
from testrack.server.store.database import Store
from testrack.server.store.schema.work import Lease

JOB = Job.model_validate({"name": "job", "suites": {"it": {"command": ["true"]}}})
PLACE = Place(group="", device="same", platform="linux-x86_64", driver="arm", gpu="Mali")
GPUS = {"another": "Immortalis", "like": "Mali", "same": "Mali"}


def attach(db, names):
    def device(name):
        profile = Profile(gpu=GPUS[name], driver=PLACE.driver, driver_version="1", vulkan="1.1")
        facts = Facts(platform=PLACE.platform, abis=(), profile=profile)
        return Device(name=name, facts=facts, health=Health(state=State.READY))

    message = Sync(role="agent", name="lab", clock=0, slots=3, devices=list(map(device, names.split())))
    Intake(db, [message], lease_s=60).answer()


@pytest.mark.parametrize(
    ("at_first", "later", "leased"),
    [
        ("another like same", "another like same", ["same"]),
        ("another like", "another like", ["like"]),
        ("another like same", "another like", ["like"]),
        ("another like same", "another", []),
    ],
)
def test_the_same_device_is_asked_or_a_like_one_if_it_is_gone(tmp_path, at_first, later, leased):
    with closing(Store(tmp_path)) as store, store.write() as db:
        source = Snapshot(bundle=store.blobs.put_bundle(Bundle()))
        run = submit(db, Submission(job=JOB, source=source, selections=[Selection(suite="it", place=PLACE)]))
        for names in (at_first, later):
            attach(db, names)
            advance(db, run, roster.candidates(db))
        dispatch.grant(db, [run], roster.candidates(db))
        assert [lease.device.name for lease in db.scalars(select(Lease))] == leased
