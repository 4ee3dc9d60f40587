"""Every format's stored database still opens. `dump_format.py` makes them."""

import json
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import func, select, text

from testrack.messages.sections import Section, Topic
from testrack.server.store import results, runs
from testrack.server.store.database import Store
from testrack.server.store.schema.runs import Run
from tests.server.store.dump_format import FORMATS
from tests.server.store.tables import METADATA


def test_the_present_format_has_a_stored_database(tmp_path):
    with closing(Store(tmp_path)) as store, store.read() as db:
        assert (FORMATS / f"{db.scalar(text('SELECT version_num FROM alembic_version'))}.sql").exists()


@pytest.mark.parametrize("dump", sorted(FORMATS.glob("*.sql")), ids=lambda path: path.stem)
def test_a_stored_database_opens_whole(tmp_path, dump):
    with closing(sqlite3.connect(tmp_path / "testrack.db")) as database:
        database.executescript(dump.read_text())
        names = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        stored = {name: database.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in names}
    with closing(Store(tmp_path)) as store, store.read() as db:
        for table in METADATA.sorted_tables:
            rows = db.execute(select(table)).all()
            assert len(rows) == stored.get(table.name, len(rows)), table.name
        run = db.get_one(Run, db.scalar(select(func.min(Run.id))))
        page = results.page(db, run, failing=False, after=0, limit=100)
        report = runs.report(db, run).model_dump(mode="json") | page.model_dump(mode="json")
    assert_holds(report, json.loads(dump.with_suffix(".json").read_text()))


def test_released_runs_get_their_kind_commit_and_extent_and_their_sections_topics(tmp_path):
    lines = ["a in suite", "and 1,070 more"]
    sections = [{"title": "Fixed", "lines": lines}, {"title": "Bisection of a (run 9)", "lines": ["soon"]}]
    place = {"group": "", "device": "d", "platform": "p", "driver": "d", "gpu": "g"}
    picks = json.dumps([{"suite": "waiting", "place": place}])
    with closing(sqlite3.connect(tmp_path / "testrack.db")) as database, database:
        database.executescript((FORMATS / "0001.sql").read_text())
        database.execute(
            "UPDATE runs SET snapshot = (SELECT json_set(snapshot, '$.commit', 'abc') FROM runs)"
        )
        database.execute("UPDATE runs SET schedule = 'n', sections = ? WHERE id = 1", [json.dumps(sections)])
        database.execute(
            "UPDATE runs SET submission = json_set(submission, '$.picks', json(?)) WHERE id = 2", [picks]
        )
    with closing(Store(tmp_path)) as store, store.read() as db:
        night, rerun = (runs.report(db, db.get_one(Run, run_id)) for run_id in (1, 2))
    assert (night.kind, night.commit, night.whole, night.rerun_of) == ("nightly", "abc", True, None)
    assert (rerun.kind, rerun.whole, rerun.rerun_of) == ("pull_request", False, 1)
    fixed, bisection = night.sections
    assert fixed == Section.of("Fixed", lines[:1], Topic.FIXED, more=1070)
    assert (bisection.topic, bisection.run) == (Topic.BISECTION, 9)


def assert_holds(now, then):
    """Later releases may add fields. Only a results folder has paths of logs."""
    if isinstance(then, dict):
        for key in then.keys() - {"log"}:
            assert_holds(now[key], then[key])
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then
