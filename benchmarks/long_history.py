"""The dashboard's pages over 5 million stored results on PostgreSQL, beside a tenth of them."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import httpx
from sqlalchemy import ColumnElement, Connection, Table, func, insert, literal, select

from benchmarks.farms import postgres_farm
from benchmarks.figures import Figure, median_seconds
from benchmarks.memory import LIMIT_MB, peak_mb
from benchmarks.simulation import JOB, SUITE, Program, case_names, simulated
from testrack.server.store.schema.runs import Group, Result, Run
from tests.end_to_end.farm import Farm

RESULTS = 5_000_000
USUAL_CASES = 10_000
LARGE_CASES = 100_000
FAILING_EVERY = 100
ROUNDS = 5


def measure(scratch: Path) -> Iterator[Figure]:
    with postgres_farm(scratch) as farm:
        with simulated(farm.start(), agents=4, each=2) as agents:
            usual, large = (agents.run(_program(cases)).id for cases in (USUAL_CASES, LARGE_CASES))
        pages = {
            "list of runs": "/",
            "page of a run of 100,000": f"/runs/{large}",
            "all tests of that run": f"/runs/{large}?show=all",
            "history of a test": f"/tests/history?suite={SUITE}&test={case_names(1)[0]}",
            "flakiest and slowest tests": f"/tests?job={JOB}",
            "search for a test": f"/tests?job={JOB}&q={case_names(1)[0]}",
        }
        _copy_until(farm, usual, RESULTS // 10)
        tenth_s, tenth_mb = _load_s(farm, pages), peak_mb(farm["server"].process.pid)
        _copy_until(farm, usual, RESULTS)
        whole_s, whole_mb = _load_s(farm, pages), peak_mb(farm["server"].process.pid)
    for name in pages:
        yield Figure(f"{name}, at a tenth", tenth_s[name] * 1000, "ms")
        yield Figure(name, whole_s[name] * 1000, "ms", at_most=300)
    growth = max(whole_s[name] / tenth_s[name] for name in pages)
    yield Figure("time over that at a tenth, at worst", growth, "times", at_most=10)
    yield Figure("server's memory", whole_mb, "MB", at_most=LIMIT_MB)
    yield Figure("memory, over that at a tenth", whole_mb / tenth_mb, "times", at_most=10)


def _program(cases: int) -> Program:
    names = case_names(cases)
    return Program(dict.fromkeys(names, 0), failing=set(names[::FAILING_EVERY]))


def _load_s(farm: Farm, pages: dict[str, str]) -> dict[str, float]:
    with httpx.Client(
        base_url=farm.url,
        headers={"authorization": f"Bearer {farm.tokens['read']}"},
        timeout=60,
        trust_env=False,
    ) as http:
        loads = [partial(lambda path: http.get(path).raise_for_status(), path) for path in pages.values()]
        return dict(zip(pages, median_seconds(*loads, rounds=ROUNDS), strict=True))


def _copy_until(farm: Farm, run_id: int, results: int) -> None:
    """Copy a run inside the database, which is far quicker than running it again."""
    with farm.store.engine.begin() as db:
        group_id = db.scalar(select(Group.id).filter_by(run_id=run_id))
        indexes = Result.__table__.indexes
        for index in indexes:
            index.drop(db)
        for _ in range((results - db.scalar(select(func.count(Result.id)))) // USUAL_CASES):
            run = _copy(db, Run.__table__, Run.id == run_id)
            group = _copy(db, Group.__table__, Group.run_id == run_id, run_id=run)
            _copy(db, Result.__table__, Result.group_id == group_id, run_id=run, group_id=group)
        for index in indexes:
            index.create(db)
        assert db.scalar(select(func.count(Result.id))) == results
        db.exec_driver_sql("ANALYZE")  # As autovacuum would have done along the way.


def _copy(db: Connection, table: Table, which: ColumnElement[bool], **changes: int) -> int:
    """Gives the last new id."""
    columns = {each.name: each for each in table.c if each.name != "id"}
    columns |= {name: literal(value) for name, value in changes.items()}
    db.execute(insert(table).from_select(list(columns), select(*columns.values()).where(which)))
    return db.scalar(select(func.max(table.c.id)))
