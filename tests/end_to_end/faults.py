"""A disk that fills, a link that is slow or breaks, and a clock that steps. None is the machine's own."""

import errno
import os
import select
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from testrack.core.processes import tethered

_CHUNK_BYTES = 4096
_STEPPING = """
import pathlib, time
real, step = time.time, pathlib.Path(__file__).with_name("step")
time.time = lambda: real() + float(step.read_text())
"""
_STEPPING_DATABASE = """
CREATE OR REPLACE FUNCTION public.clock_timestamp() RETURNS timestamptz
LANGUAGE sql AS $$ SELECT pg_catalog.clock_timestamp() + interval '{} seconds' $$
"""


class SmallDisk:
    """Only a command that starts with `prefix` finds it at `folder`."""

    def __init__(self, holder, folder):
        self.prefix = [
            "nsenter",
            f"--target={holder}",
            "--user",
            "--mount",
            "--preserve-credentials",
            "--wd=.",
        ]
        self.seen_from_outside = Path(f"/proc/{holder}/root{folder}")
        self._ballast = self.seen_from_outside / "ballast"

    def fill(self):
        with self._ballast.open("ab", buffering=0) as ballast:
            try:
                while True:
                    ballast.write(bytes(1 << 20))
            except OSError as error:
                assert error.errno == errno.ENOSPC

    def free(self):
        self._ballast.unlink()


@contextmanager
def small_disk(folder, megabytes):
    folder.mkdir(parents=True, exist_ok=True)
    script = f'mount -t tmpfs -o size={megabytes}m small "$0" && echo mounted && exec sleep infinity'
    argv = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
    with tethered(argv, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        yield SmallDisk(holder.pid, folder)


class BadLink(socketserver.ThreadingTCPServer):
    """A relay to a loopback port. It is a good link until one of its attributes is set."""

    daemon_threads = True
    bytes_per_s = None
    """For all its connections together."""
    cut_after_bytes = None
    """For each connection."""

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Relaying)
        self.target, self.url = ("127.0.0.1", port), f"http://127.0.0.1:{self.server_address[1]}"
        self._free_at, self._guard = 0, threading.Lock()

    def carry(self, size):
        if rate := self.bytes_per_s:
            with self._guard:
                self._free_at = until = max(self._free_at, time.monotonic()) + size / rate
            time.sleep(max(0, until - time.monotonic()))


class _Relaying(socketserver.BaseRequestHandler):
    def handle(self):
        link, carried = self.server, 0
        with suppress(OSError), socket.create_connection(link.target) as far:
            other = {far: self.request, self.request: far}
            for each in other:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            while data := (source := select.select(other, [], [])[0][0]).recv(_CHUNK_BYTES):
                carried += len(data)
                if carried > (link.cut_after_bytes or carried):
                    return
                link.carry(len(data))
                other[source].sendall(data)


@contextmanager
def bad_link(url):
    with BadLink(int(url.rpartition(":")[2])) as link:
        threading.Thread(target=link.serve_forever, args=(0.01,)).start()
        try:
            yield link
        finally:
            link.shutdown()


class SteppingClock:
    """The wall clock of the Python processes that are given `env`."""

    def __init__(self, folder):
        folder.mkdir(parents=True)
        (folder / "sitecustomize.py").write_text(_STEPPING)
        self._file, self.env = folder / "step", {"PYTHONPATH": os.fspath(folder)}
        self.set(0)

    def set(self, ahead_s):
        draft = self._file.with_suffix(".draft")
        draft.write_text(str(ahead_s))
        draft.replace(self._file)


def set_database_clock(store, ahead_s):
    """Of PostgreSQL. The first call counts only for connections that are made after it."""
    store.engine.dispose()
    with store.engine.begin() as connection:
        connection.exec_driver_sql(_STEPPING_DATABASE.format(ahead_s))
        connection.exec_driver_sql(
            f"ALTER DATABASE {store.engine.url.database} SET search_path = public, pg_catalog"
        )
    store.engine.dispose()
