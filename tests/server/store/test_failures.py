import random
import select
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import text
from sqlalchemy.exc import OperationalError

from testrack.server.store.database import DatabaseError, Store


def of_another_program(file):
    file.unlink()
    with closing(sqlite3.connect(file)) as database:
        database.execute("CREATE TABLE songs (title)")


DAMAGE = {
    "emptied": lambda file: file.write_bytes(b""),
    "halved": lambda file: file.write_bytes(file.read_bytes()[: 1 << 16]),
    "cut in its last page": lambda file: file.write_bytes(file.read_bytes()[:-100]),
    "text": lambda file: file.write_text("x"),
    "noise": lambda file: file.write_bytes(random.Random(1).randbytes(1 << 14)),
    "another program's": of_another_program,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_database_is_named_with_the_remedy_and_left_alone(tmp_path, damage):
    Store(tmp_path).close()
    file = tmp_path / "testrack.db"
    DAMAGE[damage](file)
    before = file.read_bytes()
    with pytest.raises(DatabaseError, match=r"testrack\.db is damaged .* restore it from a backup") as caught:
        Store(tmp_path)
    assert caught.value.exit_status == 3
    assert file.read_bytes()[100:] == before[100:]  # SQLite's header names the journal's mode.


def test_a_first_start_that_was_cut_off_is_no_damage(tmp_path):
    (tmp_path / "testrack.db").touch()
    Store(tmp_path).close()
    assert (tmp_path / "testrack.db").stat().st_size


def test_a_faulty_statement_is_no_outage_that_every_run_would_wait_out(tmp_path):
    with closing(Store(tmp_path)) as store, pytest.raises(OperationalError), store.write() as db:
        db.execute(text("SELECT nothing FROM runs"))


def test_a_session_that_postgresql_ends_during_a_pause_is_an_outage_and_no_runs_fault(tmp_path, postgres):
    store = Store(tmp_path, postgres.new_database())
    with pytest.raises(DatabaseError), store.write() as db, db.savepoint():
        db.execute(text("SET LOCAL idle_in_transaction_session_timeout = 1"))
        select.select([db.connection().connection.driver_connection.fileno()], [], [], 60)
        db.execute(text("SELECT 1"))
    store.close()
