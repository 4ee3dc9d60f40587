"""Running and waiting, never past a deadline or an order to stop."""

import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from testrack.core.clock import awake
from testrack.core.errors import StoppedError, ToolError
from testrack.core.processes import Sink, pump, tethered

_POLL_S = 0.05


Stopped = Callable[[], bool]


class OverdueError(ToolError):
    """A deadline passed."""


class Deadline:
    """The time that `activity` may take, counted from now. `sample` is called at every check."""

    def __init__(
        self,
        activity: str,
        timeout_s: float,
        stopped: Stopped = lambda: False,
        sample: Callable[[], None] = lambda: None,
    ) -> None:
        self._activity = activity
        self._timeout_s = timeout_s
        self._stopped = stopped
        self._sample = sample
        self._started = awake()

    def check(self) -> None:
        self._sample()
        if self._stopped():
            raise StoppedError(f"{self._activity} was stopped")
        if awake() - self._started > self._timeout_s:
            raise OverdueError(f"{self._activity} timed out after {self._timeout_s:g} s")

    def run(
        self, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str], out: Sink, err: Sink | None = None
    ) -> int:
        """The exit status of `argv`. Without `err`, both of its streams go to `out`."""
        self.check()
        stderr = subprocess.PIPE if err else subprocess.STDOUT
        with tethered(argv, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=stderr) as process:
            pipes = ((process.stdout, out), (process.stderr, err))
            sinks = {pipe.fileno(): sink for pipe, sink in pipes if pipe and sink}
            # A daemon that the process leaves behind keeps the pipes open, so their end is not waited for.
            while sinks and process.poll() is None:
                self.check()
                pump(sinks, _POLL_S)
            while process.poll() is None:
                self.check()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_S)
            pump(sinks, 0)
            return process.returncode

    @contextmanager
    def lock(self, folder: Path) -> Iterator[None]:
        """Have `folder` to ourselves, against other threads and processes."""
        lock = lock_of(folder)
        while not lock.is_locked:
            self.check()
            with suppress(Timeout):
                lock.acquire(timeout=_POLL_S)
        try:
            yield
        finally:
            lock.release()


def lock_of(folder: Path) -> FileLock:
    folder.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(folder.with_suffix(".lock"))
