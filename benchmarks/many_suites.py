"""Suites of one test each, on 2 virtual devices, beside one suite of as many matrix points."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

from benchmarks.figures import Figure, median_seconds
from benchmarks.sleeping_cases import passed
from tests.end_to_end.desk import Desk

FEW = 200
MANY = 1000
ROUNDS = 3


def measure(scratch: Path) -> Iterator[Figure]:
    folders = (scratch / str(number) for number in count())

    def run(suites: dict, tests: int) -> None:
        desk = Desk(next(folders))
        desk.job(suites)
        passed(desk.run(virtual="swiftshader=2"), tests)

    matrix = {"points": {"command": ["echo", "{n}"], "matrix": {"n": list(range(FEW))}}}
    matrix_s, few_s, many_s = median_seconds(
        partial(run, matrix, FEW),
        partial(run, _suites(FEW), FEW),
        partial(run, _suites(MANY), MANY),
        rounds=ROUNDS,
    )
    yield Figure(f"one suite of {FEW} matrix points", matrix_s, "s")
    yield Figure(f"{FEW} suites", few_s, "s")
    yield Figure(f"{MANY:,} suites", many_s, "s")
    yield Figure("suites, over matrix points", few_s / matrix_s, "times", at_most=2)
    yield Figure(f"{MANY:,} suites, over {FEW}", many_s / few_s, "times", at_most=MANY / FEW)


def _suites(how_many: int) -> dict:
    return {f"suite-{n}": {"command": ["echo", str(n)]} for n in range(how_many)}
