"""One edit in a built source of 100,000 files, beside `git status` and the same run on a tiny source."""

import resource
import subprocess
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

from benchmarks.figures import Figure, median_seconds
from benchmarks.memory import peak_mb
from benchmarks.sleeping_cases import passed
from tests.end_to_end.desk import COMMAND_TIMEOUT_S, Desk, is_alive

FILES = 100_000
FILES_PER_FOLDER = 25
ROUNDS = 5
EDITED = "src/part0/module0/file0.cpp"
_SAMPLE_S = 0.02
_versions = count()


def project(folder: Path, files: int) -> Desk:
    """Its build hands the edited file to its test, which fails on a stale one."""
    desk = Desk(folder)
    build = {"command": ["sh", "-c", f"mkdir -p out && cp {EDITED} out/copy"], "outputs": ["out"]}
    suite = {"build": "it", "command": ["cmp", "out/copy", "expected.h"], "files": ["expected.h"]}
    desk.job({"same": suite}, builds={"it": build})
    desk.write("expected.h", "")
    stream = ["commit refs/heads/main\ncommitter Testrack <testrack@example.invalid> 0 +0000\ndata 0\n"]
    for number in range(files):
        module, text = number // FILES_PER_FOLDER, f"int value = {number};\n"
        name = f"src/part{module // 64}/module{module}/file{number}.cpp"
        stream.append(f"M 644 inline {name}\ndata {len(text)}\n{text}")
    desk.git("init", "--quiet", "--initial-branch=main")
    importing = ["git", "fast-import", "--quiet"]
    subprocess.run(importing, input="".join(stream), text=True, cwd=desk.project, check=True, timeout=300)
    desk.git("reset", "--quiet", "--hard")
    desk.commit("Add the job")
    return desk


def edit_and_run(desk: Desk) -> float:
    """Gives the peak megabytes."""
    text = f"int version = {next(_versions)};\n"
    for name in (EDITED, "expected.h"):
        desk.write(name, text)
    process, started, most_mb = desk.start_run(), time.monotonic(), 0.0
    while is_alive(process) and time.monotonic() - started < COMMAND_TIMEOUT_S:
        most_mb = max(most_mb, peak_mb(process.pid))
        time.sleep(_SAMPLE_S)
    passed(desk.finish(process), 1)
    return most_mb


def measure(scratch: Path) -> Iterator[Figure]:
    tiny, large = project(scratch / "tiny", 1), project(scratch / "large", FILES)
    edit_and_run(tiny)
    started = time.monotonic()
    yield Figure("memory of the first run", edit_and_run(large), "MB")
    yield Figure("the first run", time.monotonic() - started, "s")
    large.git("status")  # It rehashes files that are as new as its index, until it has rewritten that.
    peaks: list[float] = []
    cpu_s = [0.0, 0.0, 0.0]

    def counted(index: int, work: Callable[[], object]) -> None:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        work()
        cpu_s[index] += (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / ROUNDS

    status_s, tiny_s, large_s = median_seconds(
        lambda: counted(0, lambda: large.git("status", "--porcelain")),
        lambda: counted(1, lambda: edit_and_run(tiny)),
        lambda: counted(2, lambda: peaks.append(edit_and_run(large))),
        rounds=ROUNDS,
    )
    for name, wall_s, spent_s in zip(
        ("git status", "a run on a tiny source", "a run on the large source"),
        (status_s, tiny_s, large_s),
        cpu_s,
        strict=True,
    ):
        yield Figure(name, wall_s, "s")
        yield Figure(f"{name}, CPU", spent_s, "s")
    yield Figure(
        "what the large source adds, over git status, CPU", (cpu_s[2] - cpu_s[1]) / cpu_s[0], "times"
    )
    yield Figure(
        "what the large source adds, over git status", (large_s - tiny_s) / status_s, "times", at_most=5
    )
    yield Figure("memory of server, builder and client in one process", max(peaks), "MB", at_most=250)
