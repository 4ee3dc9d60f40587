"""A user at a desk: a project folder, a home of their own, and the installed `testrack` command."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.end_to_end import warm

REPOSITORY = Path(__file__).parents[2]
TESTRACK = str(Path(sys.executable).with_name("testrack"))
SCRIPTED_GTEST = REPOSITORY / "tests/agent/execution/misbehaving_test.cpp"
COMMAND_TIMEOUT_S = 240


def eventually(condition, timeout_s=90):
    """The first true value of `condition`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@dataclass
class Finished:
    status: int
    stdout: str
    stderr: str
    out: Path

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def report(self):
        return json.loads((self.out / "results.json").read_text())

    @property
    def results(self):
        """By test, for a run in which each has one."""
        found = self.report["results"]
        assert len({result["test"] for result in found}) == len(found)
        return {result["test"]: result for result in found}

    @property
    def outcomes(self):
        return {test: result["outcome"] for test, result in self.results.items()}

    def expect(self, status):
        assert self.status == status, self.output
        return self


class Desk:
    starts_warm = False
    """See `warm.py`. Benchmarks measure the real start, and a test of the start or the end asks for it."""

    def __init__(self, folder):
        self.project, self.home, self.out = folder / "my project", folder / "home", folder / "results"
        self.project.mkdir(parents=True)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("TESTRACK_")}
        self.env["TESTRACK_HOME"] = str(self.home)
        self._commands = []

    def detach_phones(self):
        """For a command that asks adb for devices. Gives the port of the adb server that it will start."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.env |= {"ANDROID_ADB_SERVER_PORT": str(port), "ADB_MDNS": "0", "ADB_EMU": "0", "ADB_USB": "0"}
        return port

    def write(self, name, text, *, executable=False):
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755 if executable else 0o644)
        return path

    def copy(self, source, name):
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            return shutil.copytree(
                source, path, ignore=shutil.ignore_patterns("out", "__pycache__"), dirs_exist_ok=True
            )
        return shutil.copy(source, path)

    def job(self, suites, **keys):
        """Write job.yaml, as JSON, which YAML includes."""
        return self.write("job.yaml", json.dumps({"name": "job", **keys, "suites": suites}, indent=1))

    def git(self, *words):
        author = ["-c", "user.name=Testrack", "-c", "user.email=testrack@example.invalid"]
        return subprocess.check_output(["git", *author, *words], cwd=self.project, text=True).strip()

    def commit(self, message):
        if not (self.project / ".git").exists():
            self.git("init", "--quiet", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def start(self, *words):
        argv = [TESTRACK, *map(str, words)]
        if self.starts_warm:
            process = warm.Fork(argv, cwd=self.project, env=self.env)
        else:
            pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            process = psutil.Popen(argv, cwd=self.project, env=self.env, text=True, **pipes)
        self._commands.append(process)
        return process

    def kill_commands(self):
        """Those that a failed test left running."""
        for process in self._commands:
            if process.poll() is None:
                with process:
                    process.kill()

    def finish(self, process, out=None):
        with process:
            try:
                stdout, stderr = process.communicate(timeout=COMMAND_TIMEOUT_S)
            finally:
                if process.poll() is None:
                    process.kill()
        return Finished(process.returncode, stdout, stderr, out or self.out)

    def testrack(self, *words):
        return self.finish(self.start(*words))

    def start_run(self, *words, **options):
        return self.start(*self._run_words(*words, **options))

    def run(self, *words, **options):
        return self.testrack(*self._run_words(*words, **options))

    def _run_words(self, *words, job="job.yaml", virtual="swiftshader=1", out=None):
        return "run", job, "--virtual", virtual, "--out", out or self.out, *words
