"""Alembic's migrations. A revision's id is the number that starts its file name."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from testrack.core.errors import InputError
from testrack.server.store.schema import farm, runs, work  # noqa: F401  They declare the tables.
from testrack.server.store.schema.base import Table

_HERE = Path(__file__).parent


def upgrade(connection: Connection) -> None:
    revisions = sorted(path.name[:4] for path in (_HERE / "versions").glob("[0-9]*.py"))
    stamped = inspect(connection).has_table("alembic_version")
    current = connection.scalar(text("SELECT version_num FROM alembic_version")) if stamped else None
    if current == revisions[-1]:
        return
    if current and current not in revisions:
        raise InputError(f"the database has format {current}, from a newer Testrack; upgrade this one")
    if stamped or connection.engine.name != "sqlite":
        migrate(connection)
    else:
        _create(connection, revisions[-1])


def _create(connection: Connection, revision: str) -> None:
    """A new home starts sooner without Alembic. A test holds the result equal to the migrations'."""
    Table.metadata.create_all(connection, checkfirst=False)
    connection.execute(text("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"))
    connection.execute(text("INSERT INTO alembic_version VALUES (:revision)"), {"revision": revision})


def migrate(connection: Connection) -> None:
    # Importing Alembic is slow, and nearly every start finds nothing to do.
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(_HERE).replace("%", "%%"))
    command.upgrade(settings, "head")
