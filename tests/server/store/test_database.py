import re
import threading

import pytest
from sqlalchemy import func, select, text

from testrack.core.errors import InputError
from testrack.messages.tokens import TokenRole
from testrack.server.store import tokens
from testrack.server.store.bulk import flush_numbers
from testrack.server.store.database import DatabaseError, Store
from testrack.server.store.migrations import migrate
from testrack.server.store.schema.farm import Clock, Token
from tests.end_to_end.parts import reserved_port
from tests.server.store.tables import METADATA

CATALOGUE = {
    "sqlite": ["SELECT sql FROM sqlite_master WHERE tbl_name != 'alembic_version' AND sql IS NOT NULL"],
    "postgresql": [
        "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' AND tablename != 'alembic_version'",
        """SELECT concat_ws(' ', conrelid::regclass, conname, pg_get_constraintdef(oid)) FROM pg_constraint
           WHERE connamespace = 'public'::regnamespace AND conname NOT LIKE 'alembic%'""",
        """SELECT concat_ws(' ', table_name, column_name, data_type, character_maximum_length, is_nullable,
           column_default) FROM information_schema.columns
           WHERE table_schema = 'public' AND table_name != 'alembic_version'""",
    ],
}


def described(connection):
    """The database's own account of itself, which has what Alembic's comparison omits: partial indexes."""
    rows = (row for query in CATALOGUE[connection.engine.name] for row in connection.scalars(text(query)))
    return {frozenset(line.strip(" \t,") for line in re.split(r"\n|(?<=,) ", row)) - {""} for row in rows}


def test_the_migrations_give_the_declared_schema(store):
    with store.engine.begin() as connection:
        opened = described(connection)
        METADATA.drop_all(connection)
        connection.execute(text("DROP TABLE alembic_version"))
        migrate(connection)
        migrated = described(connection)
        METADATA.drop_all(connection)
        METADATA.create_all(connection)
        assert opened == migrated == described(connection)
    assert any("WHERE" in line for lines in migrated for line in lines)


def test_a_database_from_a_newer_release_is_refused(store, database):
    with store.write() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="format 9999, from a newer Testrack"):
        Store(store.home, database)


def test_writers_take_turns_across_servers(store, database):
    other = Store(store.home, database)

    def append(to):
        for _ in range(20):
            with to.write() as db:
                tokens.create(db, str(db.scalar(select(func.count(Token.id)))), TokenRole.READ)

    threads = [threading.Thread(target=append, args=[each]) for each in (store, other)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    other.close()
    with store.read() as db:
        assert {token.name for token in tokens.listed(db)} == set(map(str, range(40)))


def test_a_token_is_kept_as_a_hash_until_it_is_revoked(store):
    with store.write() as db:
        secret = tokens.create(db, " ci ", TokenRole.SUBMIT)
    with store.write() as db:
        assert secret not in repr(db.execute(text("SELECT * FROM tokens")).all())
        assert (tokens.role_of(db, secret), tokens.role_of(db, secret[:-1])) == (TokenRole.SUBMIT, None)
        for name, complaint in {"ci": "already", "": "1 to 64", "a\0b": "printable"}.items():
            with pytest.raises(InputError, match=complaint):
                tokens.create(db, name, TokenRole.READ)
        tokens.revoke(db, "ci")
        assert tokens.role_of(db, secret) is None
        with pytest.raises(InputError, match="no token"):
            tokens.revoke(db, "ci")


def test_the_store_carries_on_after_postgresql_is_killed(tmp_path, postgres):
    store = Store(tmp_path, postgres.new_database())
    with store.write() as db:
        secret = tokens.create(db, "ci", TokenRole.READ)
    postgres.kill()
    with pytest.raises(DatabaseError), store.read() as db:
        tokens.listed(db)
    postgres.start()
    with store.read() as db:
        assert tokens.role_of(db, secret) is TokenRole.READ
    store.close()


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@127.0.0.1:{port}/db",
        "postgresql://me@127.0.0.1:{port}/db?password=hunter2",
        "postgresql://me:hunter2",
        "mysql://me:hunter2@127.0.0.1:{port}/db",
    ],
)
def test_an_error_never_shows_the_password(tmp_path, url):
    with reserved_port() as port, pytest.raises((DatabaseError, InputError), match="the database") as caught:
        Store(tmp_path, url.format(port=port))
    assert "hunter2" not in str(caught.value)


def test_numbers_that_are_flushed_together_are_stored_with_the_rows_other_changes(store):
    with store.write() as db:
        db.add_all(Clock(schedule=name, reached=0) for name in "abc")
    with store.write() as db:
        a, b, _ = db.scalars(select(Clock).order_by(Clock.schedule))
        a.reached, a.schedule, b.reached = 1e9 + 0.125, "A", 2
        flush_numbers(db, [a, b], "reached")
    with store.read() as db:
        assert dict(db.execute(select(Clock.schedule, Clock.reached)).all()) == {
            "A": 1e9 + 0.125,
            "b": 2,
            "c": 0,
        }
