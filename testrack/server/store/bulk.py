"""Statements over thousands of rows. PostgreSQL's driver is several times slower at the portable forms."""

import json
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from sqlalchemy import Connection, TextClause, insert, select, text
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm.attributes import set_committed_value

from testrack.server.store.database import Transaction
from testrack.server.store.schema.base import Table
from testrack.server.store.schema.runs import Result

_RESULTS_OF = {
    "sqlite": "results.group_id = :group_id AND results.test IN (SELECT value FROM json_each(:tests))",
    # Given a plain IN, it takes a group that is newer than its statistics for tiny, and reads all of it.
    "postgresql": """results.id = ANY(ARRAY(
        SELECT (SELECT id FROM results WHERE group_id = :group_id AND test = wanted)
        FROM json_array_elements_text(CAST(:tests AS json)) AS wanted))""",
}
_ROWS_OF = {
    engine: select(Result).where(text(condition)).execution_options(autoflush=False)
    for engine, condition in _RESULTS_OF.items()
}


def results_of(db: Transaction, group_id: int, tests: Sequence[str]) -> TextClause:
    """The condition for a group's results of these tests. Its cost does not grow with the group."""
    return text(_RESULTS_OF[db.store.engine.name]).bindparams(group_id=group_id, tests=_names(tests))


def rows_of(db: Transaction, group_id: int, tests: Sequence[str]) -> Iterable[Result]:
    """Those results, without a flush: rows are inserted at once, and a changed one is in the session."""
    return db.scalars(_ROWS_OF[db.store.engine.name], {"group_id": group_id, "tests": _names(tests)})


def _names(tests: Sequence[str]) -> str:
    return json.dumps([test for test in tests if "\0" not in test], ensure_ascii=False)


def insert_all(db: Transaction, table: type[Table], rows: Iterable[dict[str, Any]]) -> None:
    """Every row names the same columns in one order, among them all that have a default in Python.

    PostgreSQL stores the first rows while the others are being made, so making them must not use `db`.
    """
    rows = iter(rows)
    if (first := next(rows, None)) is None:
        return
    if db.store.engine.name == "sqlite":
        db.connection().execute(insert(table), [first, *rows])
    else:
        _copy(db.connection(), table, list(first), chain([first], rows))


def flush_numbers(db: Transaction, rows: Sequence[Table], *names: str) -> None:
    """Write these columns of one table's stored rows now. A later flush would take a statement a row."""
    if db.store.engine.name == "sqlite" or len(rows) < 2:
        return
    values = [{name: getattr(row, name) for name in ("id", *names)} for row in rows]
    table, columns = rows[0].__tablename__, ", ".join(f"{name} = given.{name}" for name in names)
    given = f"json_populate_recordset(NULL::{table}, %s::json) AS given"
    statement = f"UPDATE {table} SET {columns} FROM {given} WHERE {table}.id = given.id"
    db.connection().exec_driver_sql(statement, (json.dumps(values),))
    for row, written in zip(rows, values, strict=True):
        for name in names:
            set_committed_value(row, name, written[name])


def _copy(
    connection: Connection, table: type[Table], names: list[str], rows: Iterable[dict[str, Any]]
) -> None:
    import psycopg

    types = {name: table.__table__.c[name].type for name in names}
    converters = [(name, each) for name in names if (each := types[name].bind_processor(connection.dialect))]
    statement = f"COPY {table.__tablename__} ({', '.join(names)}) FROM STDIN"
    driver: Any = connection.connection.driver_connection
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in rows:
                for name, convert in converters:
                    row[name] = convert(row[name])
                copy.write_row(tuple(row.values()))
    except psycopg.OperationalError as error:
        raise OperationalError(statement, None, error) from error
