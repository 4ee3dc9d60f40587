"""One program on this host, from its start to the end of all that it started."""

import errno
import os
import shutil
import signal
import subprocess
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from testrack.agent.errors import CommandError
from testrack.agent.transport import (
    MAX_REPORT_BYTES,
    OUTPUT_PIPE,
    ROOT_LINK,
    SCRIPT_TIMEOUT_S,
    Ending,
    Launch,
    Running,
)
from testrack.core.frameworks.framework import REPORT
from testrack.core.processes import Sink, pump

# It reads the program's id, and then waits for the end of a pipe that only Testrack holds. It has a session
# of its own, out of reach of the program's `kill 0`. Children that left the program's group are known by
# their environment. It also holds what `OUTPUT_PIPE` and `ROOT_LINK` lead to.
_REAPER = """
read group; read _
[ -z "$group" ] || kill -s KILL -- "-$group"
for _ in 1 2 3 4 5; do
  strays=$(grep -ls "TESTRACK_PROCESS=$1" /proc/[0-9]*/environ)
  [ "$strays" ] || break
  for stray in $strays; do stray=${stray#/proc/}; kill -s KILL "${stray%/*}"; done
done
"""
# A file that was just pushed stays open for writing in whatever child another thread was starting meanwhile.
_BUSY_WAITS_S = (0.01, 0.1, 1)
# After a record of the tracer, let more gather. Waking a reader costs more than writing one.
_REST_S, _REST_BELOW_BYTES = 0.005, 1 << 15
_NOT_FOUND_STATUS = 127
_NOT_EXECUTABLE_STATUS = 126


def shell_status(returncode: int) -> int:
    return 128 - returncode if returncode < 0 else returncode


@contextmanager
def started(launch: Launch, root: Path, own: Mapping[str, str]) -> Iterator[Running]:
    """`own` are the device's variables."""
    scratch = root / "run" / uuid.uuid4().hex
    try:
        scratch.mkdir(parents=True)
    except OSError as error:
        raise CommandError(f"the device could not start a program: {error}") from error
    argv = [word.replace(REPORT, f"{scratch}/report") for word in launch.argv]
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        reading, writing = os.pipe()
        output = stack.enter_context(os.fdopen(reading, "rb", buffering=0))
        inlet = stack.enter_context(os.fdopen(writing, "wb", buffering=0))
        reaper = subprocess.Popen(
            ["/bin/sh", "-c", _REAPER, "testrack-reaper", scratch.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            cwd=root,
            pass_fds=[writing],
            env={"PATH": own.get("PATH", os.defpath)},
            start_new_session=True,
        )
        paths = {
            REPORT: f"{scratch}/report",
            OUTPUT_PIPE: f"/proc/{reaper.pid}/fd/{writing}",
            ROOT_LINK: f"/proc/{reaper.pid}/cwd",
        }
        try:
            with inlet:
                process = _spawn(argv, launch.folder, _environment(launch, own, scratch.name, paths), inlet)
        except OSError as error:
            reaper.communicate(timeout=SCRIPT_TIMEOUT_S)
            running: Running = _Unstarted(error)
        else:
            running = stack.enter_context(closing(_Program(process, output, reaper, scratch)))
        yield running


def attached(launch: Launch, own: Mapping[str, str]) -> int:
    """It stays in this process's session, for the terminal's sake."""
    name = uuid.uuid4().hex
    reaping = ["/bin/sh", "-c", _REAPER, "testrack-reaper", name]
    with subprocess.Popen(reaping, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True):
        argv, env = ["/bin/sh", "-c", 'exec "$@"', "sh", *launch.argv], _environment(launch, own, name, {})
        return shell_status(subprocess.call(argv, cwd=launch.folder, env=env))


def _environment(
    launch: Launch, own: Mapping[str, str], name: str, paths: Mapping[str, str]
) -> dict[str, str]:
    """`paths` are what the launch's placeholders stand for."""
    given = dict(launch.env)
    for placeholder, path in paths.items():
        given = {key: value.replace(placeholder, path) for key, value in given.items()}
    kept = {key: value for key, value in own.items() if key not in launch.unset}
    folders = [*launch.first_libraries, kept.get("LD_LIBRARY_PATH"), *launch.last_libraries]
    return {
        **kept,
        "PWD": os.path.normpath(launch.folder),
        "TESTRACK_PROCESS": name,
        **given,
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, folders)),
    }


def _spawn(argv: list[str], folder: str, env: dict[str, str], output: IO[bytes]) -> subprocess.Popen[bytes]:
    def spawn(words: list[str]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            words,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    for wait_s in _BUSY_WAITS_S:
        try:
            return spawn(argv)
        except OSError as error:
            if error.errno == errno.ENOEXEC:  # A shell tells a script without `#!` from a foreign binary.
                return spawn(["/bin/sh", "-c", 'exec "$@"', "sh", *argv])
            if error.errno != errno.ETXTBSY:
                raise
        time.sleep(wait_s)
    return spawn(argv)


@dataclass
class _Unstarted:
    error: OSError
    pid: None = None
    has_ended: bool = False

    @property
    def ending(self) -> Ending:
        status = _NOT_FOUND_STATUS if self.error.errno == errno.ENOENT else _NOT_EXECUTABLE_STATUS
        return Ending(status=status, has_started=False)

    def read(self, timeout_s: float) -> bytes:
        self.has_ended = True
        return os.fsencode(f"{self.error.filename}: {self.error.strerror}\n")

    def kill(self) -> None:
        pass


class _Program:
    """Its end is the end of the reaper's output, since a child that escaped may keep the program's open."""

    def __init__(
        self,
        process: subprocess.Popen[bytes],
        output: IO[bytes],
        reaper: subprocess.Popen[bytes],
        scratch: Path,
    ) -> None:
        assert reaper.stdin and reaper.stdout
        self._process, self._reaper, self._scratch = process, reaper, scratch
        self._tether, self._reaped, self._output = reaper.stdin, reaper.stdout, output
        self._unread = bytearray()
        self._should_rest = False
        self._sinks: dict[int, Sink] = {
            self._output.fileno(): self._unread.extend,
            self._reaped.fileno(): len,
        }
        self.pid = process.pid
        self.ending: Ending | None = None
        with suppress(BrokenPipeError):
            self._tether.write(b"%d\n" % process.pid)
        self._waiter = threading.Thread(target=self._wait, name="program", daemon=True)
        self._waiter.start()

    @property
    def has_ended(self) -> bool:
        return self.ending is not None

    def read(self, timeout_s: float) -> bytes:
        is_reaped = self._reaped.fileno() not in self._sinks
        if self._should_rest and not is_reaped:
            pump({self._reaped.fileno(): len}, _REST_S)
        pump(self._sinks, 0 if is_reaped else max(timeout_s, 0))
        if is_reaped:
            self._waiter.join(0 if self._unread else timeout_s)
            if not self._waiter.is_alive():
                pump(self._sinks, 0)  # One read empties a pipe.
                self.ending = self._ending()
        data = bytes(self._unread)
        self._unread.clear()
        self._should_rest = len(data) < _REST_BELOW_BYTES and b"\x1d" in data
        return data

    def kill(self) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
        self._tether.close()

    def close(self) -> None:
        """Does not wait, since a process that is stuck in a GPU's driver outlives any signal."""
        self.kill()
        self._output.close()
        self._reaped.close()

    def _wait(self) -> None:
        os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)  # The group's id stays ours meanwhile.
        self.kill()
        self._reaper.wait()
        self._process.wait()

    def _ending(self) -> Ending:
        code = self._process.returncode
        report = bytearray()
        for path in sorted(filter(Path.is_file, self._scratch.glob("report*"))):
            with path.open("rb") as file:
                report += file.read(MAX_REPORT_BYTES - len(report))
        return Ending(
            status=shell_status(code), by_signal=code < 0, is_disk_full=self._is_full(), report=bytes(report)
        )

    def _is_full(self) -> bool:
        try:
            (self._scratch / "room").write_bytes(b"\n")
        except OSError as error:
            return error.errno in (errno.ENOSPC, errno.EDQUOT)
        return False
