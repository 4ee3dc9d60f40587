"""A transport that writes down what passes through it, for the report on an assumption that failed."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from testrack.agent.transport import SCRIPT_TIMEOUT_S, Completed, Ending, Launch, Running, Transport, Upload
from testrack.core.errors import StoppedError, TestrackError

# What these print tells of the phone's owner: its names and numbers, and the logs of its apps.
_PRIVATE = re.compile(r"\b(?:getprop|dumpsys|logcat|dmesg)\b")


@dataclass
class Call:
    command: str
    stdin: bytes = b""
    output: bytes = b""
    errors: bytes = b""
    ending: str = "no answer"


class Witness:
    """The device, with `root` in place of Testrack's own folder there."""

    def __init__(self, link: Transport, root: str) -> None:
        self._link = link
        self.root = root
        self.calls: list[Call] = []
        self.relevant: str | None = None
        """A pattern for the lines of private output that may be shown."""
        self.is_dismissed = False
        """Its time is up, so it refuses further calls."""

    @property
    def serial(self) -> str:
        return self._link.serial

    @property
    def driver_environment(self) -> Mapping[str, str]:
        return self._link.driver_environment

    def run(self, script: str, *, timeout_s: float = SCRIPT_TIMEOUT_S, stdin: bytes = b"") -> Completed:
        with self._noting(Call(script.strip(), stdin)) as call:
            done = self._link.run(script, timeout_s=timeout_s, stdin=stdin)
            call.output, call.errors, call.ending = done.stdout, done.stderr, f"status {done.status}"
        return done

    @contextmanager
    def start(self, launch: Launch) -> Iterator[Running]:
        words = [
            *(f"{name}={shlex.quote(value)}" for name, value in launch.env.items()),
            shlex.join(launch.argv),
        ]
        with (
            self._noting(Call(f"(as a test) {' '.join(words)}")) as call,
            self._link.start(launch) as running,
        ):
            yield _Watched(running, call)

    def attach(self, launch: Launch) -> int:
        return self._link.attach(launch)

    def push(self, uploads: Sequence[Upload]) -> None:
        with self._noting(Call(f"(push) {shlex.join(upload.path for upload in uploads)}")) as call:
            self._link.push(uploads)
            call.ending = "done"

    def pull(self, path: str, limit_bytes: int) -> Iterator[bytes]:
        with self._noting(Call(f"(pull) {shlex.quote(path)}")) as call:
            yield from self._link.pull(path, limit_bytes)
            call.ending = "done"

    def shown(self, call: Call) -> bytes:
        """Its output, less what is private."""
        if not _PRIVATE.search(call.command):
            return call.output
        lines = call.output.splitlines(keepends=True)
        kept = [line for line in lines if self.relevant and re.search(self.relevant.encode(), line)]
        withheld = len(lines) - len(kept)
        return b"".join(kept) + (b"(%d lines withheld)\n" % withheld if withheld else b"")

    @contextmanager
    def _noting(self, call: Call) -> Iterator[Call]:
        if self.is_dismissed:
            raise StoppedError
        self.calls.append(call)
        try:
            yield call
        except TestrackError as error:
            call.ending = str(error)
            raise


class _Watched:
    def __init__(self, running: Running, call: Call) -> None:
        self._running, self._call = running, call

    @property
    def pid(self) -> int | None:
        return self._running.pid

    @property
    def has_ended(self) -> bool:
        return self._running.has_ended

    @property
    def ending(self) -> Ending | None:
        return self._running.ending

    def read(self, timeout_s: float) -> bytes:
        data = self._running.read(timeout_s)
        self._call.output += data
        if self.has_ended:
            self._call.ending = f"process {self.pid}: {self.ending}"
        return data

    def kill(self) -> None:
        self._running.kill()
