"""What a run waits for, and for how long."""

from contextlib import closing

from testrack.core.job_file.job import Job
from testrack.core.sources import Snapshot
from testrack.core.storage.bundle import Bundle
from testrack.core.wire.sync import Sync
from testrack.messages.submission import Submission
from testrack.server.runs import builds
from testrack.server.runs.advancing import advance
from testrack.server.runs.intake import Intake
from testrack.server.runs.leasing import turns
from testrack.server.runs.submitting.new_run import submit
from testrack.server.store.database import Store
from testrack.server.store.schema.work import Lease
from tests.server.runs.steps import JOB


def test_an_old_run_has_its_whole_patience_when_its_device_goes(tmp_path):
    with closing(Store(tmp_path)) as store, store.write() as db:
        run = submit(db, Submission(job=JOB, source=Snapshot(bundle=store.blobs.put_bundle(Bundle()))))
        run.created_at -= 2 * JOB.queue_timeout
        advance(db, run, [])
        assert not run.errors

        run.starved_at -= 2 * JOB.queue_timeout
        advance(db, run, [])
        assert "has no device" in run.errors[0].message


def test_a_build_is_said_to_wait_only_while_its_builder_is_full(tmp_path):
    job = Job(name="job", builds={"it": {"command": ["make"]}}, suites={"a": {"build": "it", "command": "a"}})
    with closing(Store(tmp_path)) as store, store.write() as db:
        Intake(db, [Sync(role="builder", name="forge", clock=0, slots=1)], lease_s=60).answer()
        asked = Submission(job=job, source=Snapshot(bundle=store.blobs.put_bundle(Bundle())))
        first, second = submit(db, asked), submit(db, asked)
        held, _ = (builds.request(db, run, "it") for run in (first, second))
        assert turns.on_builders(db, second) == []

        [forge] = builds.builders(db)
        db.add(Lease(run_id=first.id, worker=forge, build=held, priority=50, seen_at=db.now))
        holder = f"run {first.id} (priority 50) holds forge"
        assert turns.on_builders(db, second) == [f'build "it" waits for a free builder: {holder}']
