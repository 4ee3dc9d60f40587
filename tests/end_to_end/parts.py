"""The processes of a test farm: each can be started, killed, frozen and started again."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from testrack.core.processes import tethered
from tests.end_to_end.desk import eventually, is_alive

EXIT_TIMEOUT_S = 90


@contextmanager
def reserved_port():
    """A loopback port that nobody else is given, even while the server that listens on it is dead."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Part:
    """`is_ready` is asked, with the part, until a start is complete. `options` go to `launch`."""

    def __init__(self, argv, folder, is_ready, launch=tethered, **options):
        self.argv, self.folder, self.options = argv, folder, options
        self._is_ready, self._launch = is_ready, launch
        self._running = ExitStack()
        self._log, self._log_start = folder / "log", 0
        self.process = None

    def start(self, *, wait=True):
        assert not self.is_running
        self._running.close()
        with self._log.open("ab") as log:
            self._log_start = log.tell()
            launch = self._launch(self.argv, cwd=self.folder, stdout=log, stderr=log, **self.options)
            self.process = self._running.enter_context(launch)
        return self.wait_ready() if wait else self

    def wait_ready(self):
        eventually(lambda: not self.is_running or self._is_ready(self))
        assert self.is_running, self.output
        return self

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def output(self):
        """Since the last start."""
        return self._log.read_bytes()[self._log_start :].decode(errors="replace")

    @property
    def messages(self):
        """Of a Testrack service, whose every line is JSON."""
        return [json.loads(line)["message"] for line in self.output.split("\n")[:-1]]

    def descendants(self, name=None):
        """Such as an agent's `adbd` or `adb`."""
        found = []
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                found += [child] if name in (None, child.name()) else []
        return found

    def kill(self):
        """kill -9, and wait until its children have noticed."""
        if self.is_running:
            children = self.descendants()
            self.process.kill()
            self.process.wait()
            eventually(lambda: not any(map(is_alive, children)))
        self._running.close()

    def restart(self, *, wait=True):
        self.kill()
        return self.start(wait=wait)

    def freeze(self):
        """Only the process itself: an agent's devices run on."""
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    @contextmanager
    def frozen(self):
        self.freeze()
        try:
            yield
        finally:
            self.thaw()

    def terminate(self):
        self.process.terminate()

    def wait(self):
        """Its exit status."""
        return self.process.wait(EXIT_TIMEOUT_S)


class Postgres(Part):
    """A cluster of Debian's PostgreSQL. After `kill`, `start` recovers its data."""

    def __init__(self, folder, port):
        programs = _postgres_programs()
        user = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}
        self._password, self._port = secrets.token_hex(8), port
        (folder / "password").write_text(self._password)
        if user:
            shutil.chown(folder, user["user"])
        initdb = [programs / "initdb", "data", "--username=testrack", "--pwfile=password", "--auth=password"]
        initdb += ["--no-sync", "--encoding=UTF8", "--no-locale"]
        subprocess.run(initdb, cwd=folder, check=True, capture_output=True, timeout=EXIT_TIMEOUT_S, **user)
        argv = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        argv += ["--dynamic_shared_memory_type=mmap"]
        super().__init__(argv, folder, lambda part: "ready to accept connections" in part.output, **user)

    def url(self, database):
        return f"postgresql://testrack:{self._password}@127.0.0.1:{self._port}/{database}"

    def new_database(self, like="template1"):
        """The URL of an empty database, or of a copy of the one at the URL `like`."""
        if not self.is_running:
            self.start()
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {like.rpartition('/')[2]}")
        return self.url(name)

    def kill(self):
        if self.is_running:
            self.freeze()  # Or it would answer a backend's death by starting others.
            eventually(lambda: psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED)
            for backend in self.descendants():
                with suppress(psutil.NoSuchProcess):
                    backend.kill()
        super().kill()


def _postgres_programs():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    found = found or [Path(each) for each in [shutil.which("initdb")] if each]
    assert found, "PostgreSQL is missing; run scripts/setup --tests"
    return found[-1].parent


@contextmanager
def postgres_cluster():
    # Not in pytest's folders, which another user cannot enter.
    with tempfile.TemporaryDirectory(prefix="testrack-postgres-") as folder, reserved_port() as port:
        cluster = Postgres(Path(folder), port)
        try:
            yield cluster.start()
        finally:
            if cluster.is_running:
                cluster.process.send_signal(signal.SIGQUIT)  # Unlike a kill, this frees its shared memory.
                cluster.wait()
            cluster.kill()
