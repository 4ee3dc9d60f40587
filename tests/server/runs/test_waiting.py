"""A job's queue_timeout counts from when the run began to lack a device."""

from contextlib import closing

from testrack.core.sources import Snapshot
from testrack.core.storage.bundle import Bundle
from testrack.messages.submission import Submission
from testrack.server.runs.advancing import advance
from testrack.server.runs.submitting.new_run import submit
from testrack.server.store.database import Store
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
