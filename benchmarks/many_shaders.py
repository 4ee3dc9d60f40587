"""What 800 embedded shaders add to an unchanged second run, and to the first one's hold on the write lock."""

import resource
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import sleeping_cases
from benchmarks.figures import Figure, median_seconds
from benchmarks.sleeping_cases import PROGRAM, call, passed, write_job
from benchmarks.spirv import compiled
from tests.end_to_end.desk import COMMAND_TIMEOUT_S, Desk, is_alive

MODULES = 800
ROUNDS = 15
_SAMPLE_S = 0.001


def embed(desk: Desk, module: bytes, count: int) -> None:
    """All but `count` of the arrays lack SPIR-V's magic number, so that the programs are of one size."""
    lines = ['.section .note.GNU-stack,""', ".section .rodata"]
    for number in range(MODULES):
        (path := desk.home / f"{number}.bin").write_bytes(
            (module[:4] if number < count else b"none") + module[4:8] + number.to_bytes(4) + module[12:]
        )
        lines += [".balign 4", f"shader_{number}:", f'.incbin "{path}"', ".long 0"]
    (arrays := desk.home / "arrays.s").write_text("\n".join([*lines, ""]))
    source = Path(sleeping_cases.__file__).with_suffix(".cpp")
    call("g++", source, arrays, "-o", desk.project / PROGRAM, "-lgtest", "-pthread")


def longest_hold_s(desk: Desk) -> float:
    """Of a run, as another writer finds it."""
    with closing(sqlite3.connect(desk.home / "testrack.db", timeout=0, isolation_level=None)) as database:
        process, longest_s = desk.start_run(), 0.0
        started = free_at = time.monotonic()
        while is_alive(process) and time.monotonic() - started < COMMAND_TIMEOUT_S:
            try:
                database.executescript("BEGIN IMMEDIATE; ROLLBACK")
                free_at = time.monotonic()
            except sqlite3.OperationalError:
                longest_s = max(longest_s, time.monotonic() - free_at)
            time.sleep(_SAMPLE_S)
    passed(desk.finish(process), 1)
    return longest_s


def measure(scratch: Path) -> Iterator[Figure]:
    module, desks, holds_s = compiled(110), {}, []
    for count in (0, MODULES):
        desks[count] = desk = Desk(scratch / str(count))
        write_job(desk, [0], suite={"shaders": [PROGRAM]})
        passed(desk.run(), 1)
        embed(desk, module, count)
        holds_s.append(longest_hold_s(desk))
    cpu_s: dict[int, list[float]] = {count: [] for count in desks}

    def run(count: int) -> None:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        report = passed(desks[count].run(), 1)
        cpu_s[count].append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
        rows = (report["shaders"] or {}).get("rows", ())
        assert sum(len(row["modules"]) for row in rows) == count and not report["bytes_pushed"]

    without_s, with_s = median_seconds(*(partial(run, count) for count in desks), rounds=ROUNDS)
    yield Figure("a module", len(module) / 1000, "kB")
    yield Figure("first run's longest hold on the write lock, without them", holds_s[0] * 1000, "ms")
    yield Figure("with them", holds_s[1] * 1000, "ms")
    yield Figure("with them, over that", holds_s[1] / holds_s[0], "times")
    yield Figure("an unchanged run without them", without_s, "s")
    yield Figure("with them", with_s, "s")
    yield Figure("with them, over that, CPU", median(cpu_s[MODULES]) / median(cpu_s[0]), "times")
    yield Figure("with them, over that", with_s / without_s, "times", at_most=1.03)
