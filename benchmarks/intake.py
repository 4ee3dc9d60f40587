"""Taking in 100,000 results of instant tests from simulated devices, beside a bare batched insert of them."""

from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import Connection

from benchmarks.farms import postgres_farm
from benchmarks.figures import Figure, seconds
from benchmarks.simulation import Program, case_names, simulated

CASES = 100_000
ROWS_PER_COMMIT = 1000


def measure(scratch: Path) -> Iterator[Figure]:
    with postgres_farm(scratch) as farm:
        with simulated(farm.start(), agents=4, each=2) as agents:
            report = agents.run(Program(dict.fromkeys(case_names(CASES), 0)))
        with farm.store.engine.connect() as db:
            bare_s = _bare_insert_s(db)
    ours_s = report.finished_at - report.created_at
    yield Figure("bare batched insert", CASES / bare_s, "a second")
    yield Figure("a run, from submit to result", CASES / ours_s, "a second")
    yield Figure("rate, over that of the bare insert", bare_s / ours_s, "times")


def _bare_insert_s(db: Connection) -> float:
    """The run's own rows, ready-made, through the driver's `executemany` into the emptied table."""
    rows = [tuple(row) for row in db.exec_driver_sql("SELECT * FROM results ORDER BY id")]
    db.exec_driver_sql("TRUNCATE results")
    db.commit()
    statement = f"INSERT INTO results VALUES ({', '.join(['%s'] * len(rows[0]))})"

    def insert() -> None:
        for start in range(0, len(rows), ROWS_PER_COMMIT):
            db.exec_driver_sql(statement, rows[start : start + ROWS_PER_COMMIT])
            db.commit()

    return seconds(insert)
