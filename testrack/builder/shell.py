"""Where a build's programs run."""

import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from testrack.builder.deadline import Deadline
from testrack.builder.sandbox import Sandbox
from testrack.core.processes import Sink

CANNOT_RUN = (126, 127)
_MARK = "BUILT_IN_FOLDER"


@dataclass(frozen=True)
class Shell:
    deadline: Deadline
    sandbox: Sandbox | None
    env: Mapping[str, str]
    writable: Path | None = None

    def run(
        self,
        argv: Sequence[str],
        cwd: Path,
        out: Sink,
        env: Mapping[str, str] | None = None,
        *,
        err: Sink | None = None,
    ) -> int:
        mark = {_MARK: str(self.writable)} if self.writable else {}
        env = {**self.env, **(env or {}), **mark}
        # Through sh, a program that cannot start is a status and a message, in a sandbox or not.
        argv = ["/bin/sh", "-c", 'exec "$@"', "sh", *argv]
        if self.sandbox:
            wrapped = self.sandbox.wrap(argv, env, cwd, self.writable)
            return self.deadline.run(wrapped, cwd=Path("/"), env=mark, out=out, err=err)
        return self.deadline.run(argv, cwd=cwd, env=env, out=out, err=err)


def kill_strays(writable: Path) -> None:
    """Kill what steps left running: daemons, and Ninja's jobs, each of which has its own process group."""
    mark = os.fsencode(f"{_MARK}={writable}")
    killed: set[int] = set()
    while strays := _marked(mark) - killed:
        for pid in strays:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        killed |= strays


def _marked(mark: bytes) -> set[int]:
    return {int(process.name) for process in Path("/proc").glob("[0-9]*") if mark in _environment(process)}


def _environment(process: Path) -> list[bytes]:
    try:
        return (process / "environ").read_bytes().split(b"\0")
    except OSError:
        return []
