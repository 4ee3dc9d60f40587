"""Every format's stored database still opens. `dump_format.py` makes them."""

import json
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import func, select, text

from orchestrator.store import results, runs
from orchestrator.store.database import Store
from orchestrator.store.schema.runs import Run
from tests.orchestrator.store.dump_format import FORMATS
from tests.orchestrator.store.tables import METADATA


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
