"""One pytest on the agent's host, in a copy of the suite's files."""

import os
import site
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

from testrack.agent.execution.process import ORDER_POLL_S, command_line
from testrack.agent.execution.runner import Target
from testrack.agent.plugin.messages import DUMP_AND_DIE
from testrack.agent.tracer.kit import Kit, is_foreign
from testrack.agent.tracer.watch import Watch
from testrack.core.clock import awake
from testrack.core.errors import StoppedError
from testrack.core.log import CappedLog
from testrack.core.processes import Sink, pump, scratch_folder, tethered
from testrack.core.record import Record
from testrack.core.wire.programs import PytestPrograms
from testrack.core.wire.work import Order

_INHERITED = ("PATH", "LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH", "PYTHONPATH")
_DUMP_TIMEOUT_S = 2
_SEND_TIMEOUT_S = 60
_EXIT_POLL_S = 0.01


@contextmanager
def start_pytest(target: Target, programs: PytestPrograms, kit: Kit) -> Iterator["PytestProcess"]:
    """Leaving the block kills pytest and its children, and removes their files."""
    ours, theirs = socket.socketpair()
    with scratch_folder() as scratch, ours, theirs, _named_pipe(scratch / "trace") as records:
        folder = _lay_out(target, scratch)
        env = _environment(scratch) | dict(target.link.driver_environment) | programs.invocation.env
        watch, env = kit.enter(env, records.name, sys.executable if is_foreign(Path(sys.executable)) else "")
        watch.turn_to(0, is_test=False)
        argv = [sys.executable, "-P", "-u", "-X", "utf8", "-m", "pytest", "-p", "testrack", "-q"]
        argv += [f"./{programs.path}", *programs.invocation.args, "--rootdir=.", "--capture=no", "--color=no"]
        command = command_line(argv, programs.invocation.env)
        with tethered(
            [*argv, f"--testrack-job={theirs.fileno()}"],
            cwd=folder,
            env=env,
            pass_fds=[theirs.fileno()],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            theirs.close()
            yield PytestProcess(
                target, process, ours, records, watch, {"folder": str(folder), "command": command}
            )


def _named_pipe(path: Path) -> FileIO:
    """Held open for writing too, or it would end with each record."""
    os.mkfifo(path)
    return FileIO(str(path), "r+")


def _lay_out(target: Target, scratch: Path) -> Path:
    """Copies, since a test may write to them."""
    (scratch / "pytest.ini").touch()  # Ends pytest's search for settings in the folders above.
    folder = scratch / "files"
    target.blobs.fetch(target.bundle.digests())
    for name, file in target.bundle.files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        target.blobs.copy_to(path, file)
    return folder


def _environment(scratch: Path) -> dict[str, str]:
    """The agent's own holds its token."""
    return {name: os.environ[name] for name in _INHERITED if name in os.environ} | {
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONHASHSEED": "0",  # Parameters that come from a set get the same ids in every process.
    }


class PytestProcess:
    """pytest waits after each answer, so all that it printed since the last one belongs to this one."""

    def __init__(
        self,
        target: Target,
        process: subprocess.Popen[bytes],
        line: socket.socket,
        records: FileIO,
        watch: Watch,
        origin: dict[str, str],
    ) -> None:
        assert process.stdout
        self.origin = origin
        """The `folder` and `command` of its attempts."""
        self.watch = watch
        self.trace_channel = f"{watch.sieve.mark}:{records.name}"
        self._target = target
        self._process = process
        self._line = line
        self._answer = bytearray()
        self._log = CappedLog()
        # Each question gets a new answer and a new log, so the sinks must look them up.
        self._sinks: dict[int, Sink] = {
            process.stdout.fileno(): self._take_output,
            line.fileno(): lambda data: self._answer.extend(data),
            records.fileno(): lambda data: [*watch.sift(data)],
        }
        self.timed_out = False
        line.settimeout(_SEND_TIMEOUT_S)

    @property
    def status(self) -> int | None:
        """As a shell gives it: 128 + n after signal n. None after a timeout."""
        code = None if self.timed_out else self._process.returncode
        return 128 - code if code and code < 0 else code

    def ask(self, message: Record, timeout_s: float) -> bytes | None:
        """The answer, or None if pytest ended or was ended. Raises `StoppedError` on order."""
        self._answer, self._log = bytearray(), CappedLog()
        with suppress(ConnectionError, TimeoutError):
            self._line.sendall(message.model_dump_json().encode() + b"\n")
        return self._await(timeout_s)

    def finish(self, timeout_s: float) -> None:
        self._answer, self._log = bytearray(), CappedLog()
        self._line.shutdown(socket.SHUT_WR)
        self._await(timeout_s)

    @property
    def log(self) -> bytes:
        """What was printed since the last question."""
        return self._log.value()

    def _take_output(self, data: bytes) -> None:
        self._log.write(data)
        self._target.echo(data)

    def _await(self, timeout_s: float) -> bytes | None:
        if not self._follow(timeout_s):
            self.timed_out = True
            self._process.send_signal(DUMP_AND_DIE)
            self._follow(_DUMP_TIMEOUT_S)
        pump(self._sinks, 0)  # One read empties a pipe.
        self._target.echo(b"")
        return bytes(self._answer) if self._answer.endswith(b"\n") and not self.timed_out else None

    def _follow(self, timeout_s: float) -> bool:
        """Whether an answer or the end came in time. A child may keep the streams open past the end."""
        deadline = awake() + timeout_s
        while not self._answer.endswith(b"\n") and self._process.poll() is None:
            if self._target.order() is Order.STOP:
                raise StoppedError
            if awake() >= deadline:
                return False
            if not pump(self._sinks, ORDER_POLL_S if len(self._sinks) > 1 else _EXIT_POLL_S):
                self._target.echo(b"")
        return True
