"""The desk loop: experiments without editing the job, watching, a shell, and the local history."""

import json
import os
import pty
import re
import shlex
import signal
import subprocess
from pathlib import Path

import httpx
import psutil
import pytest

from tests.end_to_end.desk import TESTRACK, eventually, is_alive


def read_until(process, words):
    lines = []
    while not (lines and words in lines[-1]):
        lines.append(process.stdout.readline())
        assert lines[-1], "".join(lines) + process.stderr.read()
    return "".join(lines)


def test_options_change_a_run_and_its_rerun_and_the_history_needs_no_server(desk):
    desk.write("t.sh", '#!/bin/sh\necho "$MODE|$OWN|$*"; exec sleep 60\n', executable=True)
    desk.job({"slow": {"command": "./t.sh", "env": {"OWN": "kept"}, "retries": 0}})
    options = ["--device", "LLVM*", "--env", "MODE=a b=c", "--repeat", "2", "--timeout", "500ms"]
    done = desk.run(*options, "--direct", "--", "--fast", "it's", virtual="swiftshader,lavapipe").expect(1)
    attempts = done.results["slow"]["attempts"]
    assert [(each["outcome"], each["device"]) for each in attempts] == [("timeout", "lavapipe-1")] * 2
    assert (desk.out / attempts[0]["log"]).read_text() == "a b=c|kept|--fast it's\n"
    assert shlex.split(attempts[0]["command"]) == [
        "env",
        "OWN=kept",
        "MODE=a b=c",
        "./t.sh",
        "--fast",
        "it's",
    ]
    assert Path(attempts[0]["folder"], "t.sh").exists()
    rerun = shlex.split(re.search("rerun: (.*)", done.stdout)[1])
    assert rerun[-7:] == ["--suite", "slow", "--test", "slow", "--", "--fast", "it's"]
    assert {*options, "lavapipe", f"{desk.out}-rerun"} - {*rerun} == {"LLVM*"}
    assert f"The commands apply in {desk.project}" in done.stdout

    assert "slow timed out on lavapipe-1" in desk.testrack("runs", "show", "1").expect(1).stdout
    assert desk.testrack("compare", "1", desk.out).expect(0).stdout.endswith("\n1 with the same outcome\n")
    desk.env["BROWSER"] = str(desk.write("browser", '#!/bin/sh\necho "opened $1"\n', executable=True))
    dashboard = desk.start("dashboard")
    try:
        printed, opened = re.findall(r"http://127\.0\.0\.1:\S+", read_until(dashboard, "opened"))
        assert {each.laddr.ip for each in dashboard.net_connections() if each.status == "LISTEN"} == {
            "127.0.0.1"
        }
        with httpx.Client(follow_redirects=True, trust_env=False) as browser:
            assert browser.get(printed.partition("enter")[0]).status_code == 401
            assert 'href="/runs/1"' in browser.get(opened).text
            assert [browser.get(link).status_code for link in (opened, printed)] == [403, 200]
    finally:
        dashboard.terminate()
    desk.finish(dashboard).expect(0)


def test_a_list_runs_nothing_and_a_first_unexpected_failure_stops_the_rest(desk, scripted_gtest):
    desk.copy(scripted_gtest, "t")
    points = {"command": ["sh", "-c", "exit $(({n} < 3))"], "matrix": {"n": [1, 2, 3, 4]}}
    desk.job({"a": points, "b": {"gtest": "t"}}, expectations=[{"test": "a[n=1]", "reason": "known"}])
    listed = desk.run("--list", "--test", "a", "--direct").expect(0)
    assert listed.stdout.splitlines() == [f"a: a[n={n}]" for n in range(1, 5)]
    assert not desk.out.exists()

    stopped = desk.run("--fail-fast", "--suite", "a", "--direct").expect(1)
    assert [*stopped.outcomes.values()] == ["failed", "failed", "not_run", "not_run"]
    assert (stopped.results["a[n=1]"]["verdict"], stopped.report["errors"]) == ("known", [])


def test_watching_shows_output_as_it_comes_and_starts_over_at_each_change(desk):
    desk.write("t.sh", "#!/bin/sh\nprintf 'first \\033]0;x'; sleep 600\n", executable=True)
    job = desk.job({"t": {"command": "./t.sh"}})
    watcher = desk.start_run("--watch", "--verbose", out=desk.project / "out")
    try:
        assert "swiftshader-1 | first \ufffd]0;x" in read_until(watcher, "first")
        desk.write("t.new", "#!/bin/sh\necho second\n", executable=True).replace(desk.project / "t.sh")
        assert "second" in read_until(watcher, "PASSED")
        job.write_text("suites: [")
        assert any("job.yaml:" in line for line in iter(watcher.stderr.readline, ""))
        desk.job({"t": {"command": "./t.sh", "output": {"forbid": "second"}}})
        read_until(watcher, "FAILED")
        assert json.loads((desk.project / "out/results.json").read_text())["status"] == "failed"
    finally:
        started = watcher.children(recursive=True)
        watcher.send_signal(signal.SIGINT)
    desk.finish(watcher).expect(130)
    eventually(lambda: not any(map(is_alive, started)))


@pytest.mark.parametrize("transport", [[], ["--direct"]], ids=["adb", "direct"])
def test_a_shell_has_the_suites_files_and_environment_and_a_terminal(desk, transport):
    desk.write("data.txt", "the data\n")
    desk.job({"a": {"command": "true"}, "b": {"command": "true", "files": "data.txt", "env": {"A": "it's"}}})
    keyboard, terminal = pty.openpty()
    words = ["setsid", "--ctty", TESTRACK, "shell", "job.yaml", "--suite", "b", "--device", "swiftshader"]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with (
        psutil.Popen([*words, *transport], cwd=desk.project, env=desk.env, **streams) as shell,
        os.fdopen(keyboard, "r+b", buffering=0) as screen,
    ):
        os.close(terminal)
        assert any(b"b on swiftshader-1" in line for line in screen)
        assert any(byte in b"$#" for byte in iter(lambda: screen.read(1), b""))  # The prompt.
        screen.write(b'[ -t 0 ] && echo "$A $(cat data.txt)"; sleep 600 & exit 7\n')
        assert any(b"it's the data" in line for line in screen)
        assert shell.wait(60) == 7


def test_the_shell_completes_options_and_suites(desk):
    desk.job({"engine": {"command": "true"}, "passes": {"gtest": "absent"}})
    script = """
        eval "$(_TESTRACK_COMPLETE=source_bash testrack)"
        for line in "run job.yaml --fail-f" "shell job.yaml --suite p"; do
            COMP_WORDS=(testrack $line); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            _testrack_completion testrack; echo "${COMPREPLY[@]}"
        done
    """
    env = desk.env | {"PATH": f"{Path(TESTRACK).parent}:{desk.env['PATH']}"}
    offered = subprocess.check_output(
        ["bash", "-c", script], cwd=desk.project, env=env, text=True, timeout=60
    )
    assert offered.split() == ["--fail-fast", "passes"]
