"""One trivial test, the whole local command from start to exit, beside importing its libraries."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure, median_seconds
from benchmarks.sleeping_cases import call, passed, write_job
from tests.end_to_end.desk import Desk

ROUNDS = 5


def measure(scratch: Path) -> Iterator[Figure]:
    desks = [Desk(scratch / str(number)) for number in range(ROUNDS)]
    for desk in desks:
        write_job(desk, [0])
    unused = iter(desks)
    imports_s, first_s, later_s = median_seconds(
        lambda: call(sys.executable, "-c", "import celery, fastapi, sqlalchemy, adbutils"),
        lambda: passed(next(unused).run(), 1),
        lambda: passed(desks[0].run(), 1),
        rounds=ROUNDS,
    )
    yield Figure("import celery, fastapi, sqlalchemy, adbutils", imports_s, "s")
    yield Figure("testrack run, first in its home", first_s, "s")
    yield Figure("testrack run, later", later_s, "s")
    yield Figure("first, over the imports", first_s / imports_s, "times", at_most=2)
    yield Figure("later, over the imports", later_s / imports_s, "times", at_most=2)
