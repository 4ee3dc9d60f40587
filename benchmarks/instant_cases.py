"""2,000 instant gtest cases behind 100 ms of start-up, on 2 virtual devices, beside a process per test."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.figures import Figure, seconds
from benchmarks.sleeping_cases import PROGRAM, call, passed, write_job
from tests.end_to_end.desk import Desk

CASES = 2000
STARTUP_S = 0.1
ROUNDS = 3


def measure(scratch: Path) -> Iterator[Figure]:
    desks = [Desk(scratch / str(number)) for number in range(ROUNDS)]
    for desk in desks:
        write_job(desk, [0] * CASES, startup_s=STARTUP_S)
    ctest_s = _ctest_s(desks[0])
    # Each has a new home, so there is no database, no history and no file on the devices.
    ours_s = median(map(_ours_s, desks))
    yield Figure("ctest -j8, on the host", ctest_s, "s")
    yield Figure("testrack run, first in its home", ours_s, "s")
    yield Figure("faster than ctest", ctest_s / ours_s, "times", at_least=12)


def _ours_s(desk: Desk) -> float:
    return seconds(lambda: passed(desk.run(virtual="swiftshader=2"), CASES))


def _ctest_s(desk: Desk) -> float:
    lines = (f"add_test(t{n} ./{PROGRAM} --gtest_filter=Case.number_{n})\n" for n in range(CASES))
    desk.write("CTestTestfile.cmake", "".join(lines))
    return seconds(lambda: call("ctest", "-j8", "--no-tests=error", "--test-dir", desk.project))
