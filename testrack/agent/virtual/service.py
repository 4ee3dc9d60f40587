"""A long-running child process that can be started again."""

import logging
import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import BinaryIO, Self

from testrack.core.errors import ToolError

Launch = Callable[[BinaryIO], AbstractContextManager[subprocess.Popen[bytes]]]

BOOT_POLL_S = 0.005
WATCH_POLL_S = 0.2

_EVIDENCE_LINES = 10

_log = logging.getLogger(__name__)


class Service:
    """Runs for the length of a `with` block. `launch` starts the process, tethered, given its log."""

    def __init__(self, name: str, folder: Path, launch: Launch) -> None:
        self._name = name
        self._output = folder / f"{name}.log"
        self._launch = launch
        self._running = ExitStack()

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def require_running(self) -> None:
        if self._process.poll() is not None:
            raise self.failure("ended while starting")

    def revive(self) -> None:
        """Start again if the process has ended."""
        if self._process.poll() is None:
            return
        _log.info("%s", self.failure("ended, and will start again"))
        self._running.close()
        try:
            self._start()
        except (OSError, ToolError) as error:
            _log.warning("%s could not start again: %s", self._name, error)

    def kill(self) -> None:
        os.killpg(os.getpgid(self._process.pid), signal.SIGKILL)

    def failure(self, what: str) -> ToolError:
        """An error that ends with the process's last words."""
        lines = self._output.read_text(errors="replace").splitlines()[-_EVIDENCE_LINES:]
        return ToolError("\n".join([f"{self._name} {what}.", *lines]))

    def _start(self) -> None:
        with self._output.open("wb") as log:
            self._process = self._running.enter_context(self._launch(log))
