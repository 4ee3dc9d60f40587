"""A job of gtest cases that take as long as they are told, and the plain ways to run them."""

import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from testrack.agent.programs import locate
from tests.end_to_end.desk import Desk, Finished

PROGRAM = "cases"
DEVICE_FOLDER = "/data/local/tmp"
_TIMEOUT_S = 300


def call(*argv: str | Path) -> str:
    return subprocess.run(argv, check=True, capture_output=True, text=True, timeout=_TIMEOUT_S).stdout


def adb(port: int, serial: str, *words: str | Path) -> str:
    return call(locate.program("adb"), "-P", str(port), "-s", serial, *words)


@cache
def _compiled() -> bytes:
    with TemporaryDirectory() as folder:
        program = Path(folder, PROGRAM)
        call("g++", "-O1", Path(__file__).with_suffix(".cpp"), "-o", program, "-lgtest", "-pthread")
        return program.read_bytes()


def write_job(
    desk: Desk, sleeps_s: Sequence[float], *, startup_s: float = 0, suite: dict | None = None, **keys: object
) -> None:
    desk.write(PROGRAM, "", executable=True).write_bytes(_compiled())
    desk.write("sleeps.txt", "\n".join(map(str, [startup_s, *sleeps_s])))
    desk.job({"cases": {"gtest": PROGRAM, "files": ["sleeps.txt"], **(suite or {})}}, **keys)


def push_by_hand(desk: Desk, port: int, serial: str) -> None:
    adb(port, serial, "push", desk.project / PROGRAM, desk.project / "sleeps.txt", DEVICE_FOLDER)


def run_by_hand(port: int, serial: str, environment: str = "") -> None:
    adb(port, serial, "shell", f"cd {DEVICE_FOLDER} && {environment} ./{PROGRAM}")


def passed(finished: Finished, count: int) -> dict:
    """The report of a run, which counts only if it did all its work."""
    report = finished.expect(0).report
    assert report["counts"] == {"passed": count}, report["counts"]
    return report
