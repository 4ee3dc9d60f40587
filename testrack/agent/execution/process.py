"""One program on a device: its libraries, its deadline, and the order to stop."""

import posixpath
import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from testrack.agent.errors import CommandError, DisconnectedError
from testrack.agent.execution.runner import Target, UnfitError
from testrack.agent.tracer.kit import Kit, is_foreign
from testrack.agent.tracer.watch import Watch
from testrack.agent.transport import BUILT_INS, OUTPUT_PIPE, SCRIPT_TIMEOUT_S, Launch, Running
from testrack.core.errors import StoppedError
from testrack.core.frameworks.framework import REPORT
from testrack.core.wire.work import Order

ORDER_POLL_S = 0.2
CLOSE_TIMEOUT_S = 5

_LONGEST_TICK_S = 1
"""More time than this between two looks at the clock was a pause of our own, such as Ctrl-Z."""
_NO_KIT = Kit()


@contextmanager
def start(
    target: Target,
    argv: Sequence[str],
    env: Mapping[str, str],
    *,
    timeout_s: float,
    folder: str = ".",
    unset: Sequence[str] = (),
    kit: Kit = _NO_KIT,
) -> Iterator["Process"]:
    """Run `argv` in a folder of the working directory. Leaving the block kills it and its children."""
    path = _path_of(target, argv[0])
    watch, traced = kit.enter(env, OUTPUT_PIPE, path if kit.witness and _is_foreign(target, path) else "")
    if kit.witness and argv[0] in BUILT_INS:
        watch.take([b"witness\t0"])  # None can speak for them.
    launch = launch_of(target, argv[0], argv, traced, folder)
    with target.link.start(replace(launch, unset=unset, relay=kit.relay)) as running:
        process = Process(target, running, timeout_s, watch, command_line(argv, env, unset))
        try:
            yield process
        finally:
            process.close()


def launch_of(
    target: Target, program: str, argv: Sequence[str], env: Mapping[str, str], folder: str = "."
) -> Launch:
    """The libraries that `env` names, and then those of `program`, come before the device's own."""
    path = _path_of(target, program)
    pushed = (posixpath.join(target.folder, each) for each in target.bundle.library_folders(path))
    beside = posixpath.dirname(posixpath.normpath(posixpath.join(target.folder, program)))
    return Launch(
        argv=argv,
        folder=posixpath.join(target.folder, folder),
        env={name: value for name, value in env.items() if name != "LD_LIBRARY_PATH"},
        unset=(),
        first_libraries=[each for each in (env.get("LD_LIBRARY_PATH"), *pushed) if each],
        last_libraries=[beside] if "/" in program else [],
    )


def command_line(argv: Sequence[str], env: Mapping[str, str], unset: Sequence[str] = ()) -> str:
    """For `testrack shell`, which sets the device's variables. A report goes to the working directory."""
    changes = [*(f"-u{name}" for name in unset), *(f"{name}={value}" for name, value in env.items())]
    return shlex.join(["env", *changes, *argv] if changes else argv).replace(REPORT, "testrack-report")


def _path_of(target: Target, program: str) -> str:
    return posixpath.relpath(posixpath.join(target.folder, program), target.folder)


def _is_foreign(target: Target, path: str) -> bool:
    if file := target.bundle.files.get(path):
        target.blobs.fetch([file.sha256])
    return file is not None and is_foreign(target.blobs.path(file.sha256))


class Process:
    """Read `output` to its end; then `status`, `timed_out` and `report` tell how the program ended."""

    def __init__(
        self, target: Target, running: Running, timeout_s: float, watch: Watch, command: str
    ) -> None:
        self.watch, self.command = watch, command
        self._target = target
        self._running = running
        self.started = self._last_tick = time.monotonic()
        self.duration_s = 0.0
        """Without pauses of our own."""
        self._allowed_s = timeout_s
        self.timed_out = False

    @property
    def pid(self) -> int | None:
        return self._running.pid

    @property
    def status(self) -> int | None:
        """128 + n after signal n. None while the program runs, and after a timeout."""
        ending = self._running.ending
        return ending.status if ending and not self.timed_out else None

    @property
    def has_started(self) -> bool:
        """If not, the device lacks the program, its interpreter or its folder."""
        ending = self._running.ending
        return ending is None or ending.has_started

    @property
    def has_exited(self) -> bool:
        """The status is the program's own word: no signal ended it, whatever the number."""
        ending = self._running.ending
        return ending is not None and ending.has_started and not (ending.by_signal or self.timed_out)

    @property
    def report(self) -> bytes:
        """What the program wrote to the paths that start with `REPORT`."""
        ending = self._running.ending
        return ending.report if ending else b""

    def require_room(self) -> None:
        """Call before blaming the program for anything."""
        if (ending := self._running.ending) and ending.is_disk_full:
            raise UnfitError("its disk is full")

    def allow(self, timeout_s: float) -> None:
        """Move the deadline to this long from now."""
        if not self.timed_out:
            self._allowed_s = self.duration_s + timeout_s

    def output(self, *, is_echoed: bool = True) -> Iterator[bytes]:
        """stdout and stderr, in order, with an empty piece now and then while there is none.

        The tracer's records go to `watch` instead.
        Kills the program at the deadline; raises `StoppedError` on order.
        """
        while not self._running.has_ended:
            if self._target.order() is Order.STOP:
                raise StoppedError
            if self.duration_s >= self._allowed_s:
                self._expire()
            data = self._running.read(min(ORDER_POLL_S, self._allowed_s - self.duration_s))
            now = time.monotonic()
            self.duration_s += (
                now - self._last_tick if now - self._last_tick < _LONGEST_TICK_S else ORDER_POLL_S
            )
            self._last_tick = now
            for piece in self.watch.sift(data):
                if is_echoed:
                    self._target.echo(piece)
                yield piece
            if not data or self._running.has_ended:
                self._target.echo(b"")
            yield self.watch.sieve.flush() if self._running.has_ended else b""

    def close(self) -> None:
        """Wait for the kill, so that the next program finds the device free."""
        deadline = time.monotonic() + CLOSE_TIMEOUT_S
        with suppress(DisconnectedError, CommandError):
            if not self._running.has_ended:
                self._running.kill()
            while not self._running.has_ended and time.monotonic() < deadline:
                self._running.read(ORDER_POLL_S)

    def _expire(self) -> None:
        if self.timed_out:
            raise DisconnectedError(f"{self._target.link.serial} did not end a program that was killed")
        self._allowed_s = self.duration_s + SCRIPT_TIMEOUT_S
        self.timed_out = True
        self._running.kill()
