from contextlib import closing

import pytest
from sqlalchemy import func, select

from testrack.server.store.database import Store
from testrack.server.store.schema.farm import Clock


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path)) as store:
        yield store


def test_a_writer_starts_again_once_its_files_are_read_and_commits_once(store):
    starts = []

    def step(db):
        starts.append(db.scalar(select(func.count()).select_from(Clock)))
        db.add(Clock(schedule="night", reached=0))
        db.flush()
        return store.readings.get_all(dict.fromkeys(range(1000), store.writing.locked))

    assert store.transact(step) == [False] * 1000
    assert starts == [0, 0]
    with store.read() as db:
        assert db.scalars(select(Clock.schedule)).all() == ["night"]


def test_an_error_is_raised_where_the_reading_was_asked_for_and_is_not_remembered(store, tmp_path):
    def step(_):
        try:
            return store.readings.get("it", (tmp_path / "file").read_text)
        except FileNotFoundError:
            return "gone"

    assert store.transact(step) == "gone"
    (tmp_path / "file").write_text("back")
    assert store.transact(step) == "back"


def test_steps_that_are_put_off_share_one_new_start_and_are_never_committed_without(store):
    starts = []

    def step(_):
        starts.append(found := [])
        for number in range(3):
            with store.readings.putting_off():
                found.append(store.readings.get(number, store.writing.locked))
        return found

    assert store.transact(step) == [False] * 3
    assert len(starts) == 2
