import time

import pytest
from sqlalchemy import update

from testrack.server.store.database import Store
from testrack.server.store.schema.farm import Clock
from testrack.server.triggers.nightly import firing
from testrack.server.triggers.outbox import queue
from tests.server.triggers.outbox.stepped import SteppedServer


class Lab(SteppedServer):
    def __init__(self, store, desk, webhook=None, **schedule):
        nightly = {"cron": "0 0 29 2 *", "git": str(desk.project), "job": "job.yaml"} | schedule
        super().__init__(store, schedules={"nightly": nightly}, nightly_webhook=webhook)
        self.desk = desk

    def was_down_for(self, seconds):
        with self.store.write() as db:
            db.execute(update(Clock).values(reached=db.now - seconds))

    def fire(self, ago_s=0):
        at = time.time() - ago_s + len(self.runs) * 1000
        with self.store.write() as db:
            night = firing.Night(schedule="nightly", at=at, label="tonight", missed_before=0)
            queue.once(db, firing.START, night.model_dump_json())
        self.work()

    def night(self, outcomes, *, commit=True, **device):
        """The run's name in reports, and its sections by title."""
        head = self.desk.commit("Work") if commit else self.desk.git("rev-parse", "HEAD")
        self.fire()
        run = self.runs[-1]
        self.end(run.id, outcomes, **device)
        self.work()
        return f"{head[:10]} (run {run.id})", {
            each.title: each.lines for each in self.report(run.id).sections
        }


@pytest.fixture
def open_lab(tmp_path, desk, request):
    """Each call gives another server of one farm. A test that takes `database` runs on both kinds."""
    url = request.getfixturevalue("database") if "database" in request.fixturenames else None
    desk.job({"ops": {"command": ["true"]}})
    desk.commit("Begin")

    def open_one(**options):
        store = Store(tmp_path / "server", url)
        request.addfinalizer(store.close)
        return Lab(store, desk, **options)

    return open_one
