"""Steps of the clock, and standstills. PostgreSQL's clock is the one that counts there."""

import time

import pytest
from sqlalchemy import select, update

from testrack.server.runs.leasing import leases
from testrack.server.store.database import Store
from testrack.server.store.schema.runs import Run
from testrack.server.store.schema.work import Lease, Pulse, Worker
from tests.end_to_end.faults import set_database_clock
from tests.server.runs.steps import Steps

HOUR_S = 3600
SOON_S = 600
"""Longer than any test takes."""


@pytest.fixture
def step(store, database, monkeypatch):
    def to(ahead_s, real=time.time):
        if database:
            set_database_clock(store, ahead_s)
        else:
            monkeypatch.setattr(time, "time", lambda: real() + ahead_s)

    return to


def ages(store):
    with store.write() as db:
        run, lease, worker = (db.scalars(select(table)).one() for table in (Run, Lease, Worker))
        waits = [lease.seen_at, worker.seen_at, run.served_at]
        return [db.now - at for at in waits], db.now - run.created_at, run.due_at <= db.now + 1


@pytest.mark.parametrize("ahead_s", [-HOUR_S, HOUR_S])
def test_a_step_shows_in_no_wait_and_no_duration_of_either_of_two_servers(store, database, step, ahead_s):
    Steps(store).listed("a")
    other = Store(store.home, database)
    ages(other)
    step(ahead_s)
    other.close()
    for server in (store, other, store):
        waits, run_age, is_due = ages(server)
        assert all(-2 < age < SOON_S for age in [*waits, run_age])
        assert is_due
    other.close()
    with store.write() as db:
        leases.expire(db, db.now + 2)
        assert db.scalar(select(Lease.id)) is None


@pytest.mark.parametrize("ahead_s", [-HOUR_S, HOUR_S])
def test_nor_in_a_wait_if_the_server_restarts_across_it(store, database, step, ahead_s):
    Steps(store).listed("a")
    step(ahead_s)
    restarted = Store(store.home, database)
    waits, _, is_due = ages(restarted)
    restarted.close()
    assert all(-2 < age < SOON_S for age in waits) and is_due


def test_a_standstill_counts_in_a_runs_duration_and_in_none_of_its_waits(store):
    Steps(store).listed("a")
    with store.write() as db:
        for column in (Pulse.at, Lease.seen_at, Worker.seen_at, Run.served_at, Run.created_at):
            db.execute(update(column.class_).values({column: column - HOUR_S}))
    waits, run_age, _ = ages(store)
    assert max(waits) < SOON_S < run_age


def test_a_server_whose_own_clock_is_wrong_goes_by_postgresqls(tmp_path, postgres, monkeypatch):
    store, right = Store(tmp_path, postgres.new_database()), time.time()
    monkeypatch.setattr(time, "time", lambda: right - HOUR_S)
    for transaction in (store.write, store.read):
        with transaction() as db:
            assert abs(db.now - right) < SOON_S
    store.close()
