"""With `--watch`, the time from saving a prebuilt test to its result, against a cold run of the same."""

import signal
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.figures import Figure, seconds
from benchmarks.sleeping_cases import passed, write_job
from tests.end_to_end.desk import Desk

ROUNDS = 15
_REST_S = 0.3


def measure(scratch: Path) -> Iterator[Figure]:
    desk = Desk(scratch)
    write_job(desk, [0])
    program = next(path for path in desk.project.rglob("*") if path.is_file() and path.stat().st_mode & 0o100)

    def save() -> None:
        """As a linker does: a new file, with other bytes, in place of the old."""
        draft = scratch / "draft"
        draft.write_bytes(program.read_bytes() + b"\0")
        draft.chmod(0o755)
        draft.replace(program)

    passed(desk.run(), 1)
    cold_s = median(seconds(lambda: (save(), passed(desk.run(), 1))) for _ in range(5))
    watcher = desk.start_run("--watch")

    def result() -> None:
        verdict = next(line for line in watcher.stdout if line.startswith(("PASSED", "FAILED", "ERROR")))
        assert verdict.strip() == "PASSED: 1 passed"

    try:
        result()
        times = []
        for _ in range(ROUNDS):
            time.sleep(_REST_S)
            times.append(seconds(lambda: (save(), result())))
    finally:
        watcher.send_signal(signal.SIGTERM)
        assert desk.finish(watcher).report["bytes_pushed"] > 0
    yield Figure("a cold run", cold_s, "s")
    yield Figure("from a save to its result", median(times), "s")
    yield Figure("over a cold run", median(times) / cold_s, "times", at_most=0.1)
