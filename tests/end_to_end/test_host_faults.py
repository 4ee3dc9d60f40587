"""A local run on a host that gets in its way."""

import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import psutil

from testrack.core.home import plainly_named
from tests.end_to_end.desk import TESTRACK, eventually
from tests.end_to_end.faults import small_disk

GATED = "touch /data/local/tmp/started; until [ -e /data/local/tmp/go ]; do sleep 0.05; done; seq 99999"


def start(desk, *prefix, **options):
    argv = [*prefix, TESTRACK, "run", "job.yaml", "--virtual", "swiftshader", "--out", desk.out]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return psutil.Popen(argv, cwd=desk.project, env=desk.env, text=True, **pipes | options)


def test_a_home_that_fills_in_mid_run_is_one_line_and_the_farms_fault(desk):
    desk.job({"gated": {"command": ["sh", "-c", GATED]}})
    with small_disk(desk.home, 16) as disk:
        process = start(desk, *disk.prefix)
        eventually((disk.seen_from_outside / "virtual/swiftshader-1/started").exists)
        disk.fill()
        failed = desk.finish(process).expect(3)
    assert (
        failed.stderr == f"the disk that holds {desk.home} is full; make room on it, or move TESTRACK_HOME\n"
    )


def test_output_to_a_full_disk_does_not_blame_the_tests(desk):
    with Path("/dev/full").open("w") as full:
        assert (
            subprocess.run(
                [TESTRACK, "token", "list", "--json"], env=desk.env, stdout=full, stderr=full, timeout=120
            ).returncode
            == 3
        )


def test_ctrl_z_leaves_the_home_to_others_and_odd_folder_names_do_no_harm(desk, tmp_path):
    desk.home = tmp_path / "a:b, \"é'"
    desk.home.mkdir()
    desk.env |= {"TESTRACK_HOME": str(desk.home), "TMPDIR": str(desk.home)}
    desk.job({"gated": {"command": ["sh", "-c", GATED]}})
    process = start(desk, process_group=0)
    started = desk.home / "virtual/swiftshader-1/started"
    eventually(started.exists)
    process.send_signal(signal.SIGTSTP)
    try:
        os.waitpid(process.pid, os.WUNTRACED)
        with closing(sqlite3.connect(desk.home / "testrack.db", timeout=30)) as database:
            database.execute("BEGIN IMMEDIATE")
        started.with_name("go").touch()
    finally:
        process.send_signal(signal.SIGCONT)
    assert desk.finish(process).expect(0).report["problems"] == []
    shutil.rmtree(plainly_named(desk.home))
