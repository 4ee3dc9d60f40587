"""Scripts and files of a device that is a folder of this host."""

import os
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from testrack.agent.direct.program import attached, shell_status, started
from testrack.agent.errors import (
    CommandError,
    DisconnectedError,
    FileTooLargeError,
    MissingFileError,
    TransferError,
)
from testrack.agent.transport import MAX_OUTPUT_BYTES, SCRIPT_TIMEOUT_S, Completed, Launch, Running, Upload
from testrack.core.clock import awake
from testrack.core.processes import Sink, pump, tethered

_POLL_S = 0.05
_READ_BYTES = 1 << 20


@dataclass(frozen=True, eq=False)
class DirectLink:
    disk: Path
    environment: dict[str, str]
    """What its processes get, beside the driver's variables."""
    driver_environment: dict[str, str]

    @property
    def serial(self) -> str:
        return f"direct:{self.disk.name}"

    @property
    def root(self) -> str:
        return str(self.disk / "testrack")

    def run(self, script: str, *, timeout_s: float = SCRIPT_TIMEOUT_S, stdin: bytes = b"") -> Completed:
        deadline = awake() + timeout_s
        stdout, stderr = bytearray(), bytearray()
        streams: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with tethered(["/bin/sh", "-c", script], cwd="/", env=self._variables, bufsize=0, **streams) as shell:
            assert shell.stdin and shell.stdout and shell.stderr
            if stdin:
                threading.Thread(target=_feed, args=(shell.stdin, stdin), name="stdin", daemon=True).start()
            else:  # A thread could still be writing when a quick script's pipes are closed.
                shell.stdin.close()
            sinks: dict[int, Sink] = {
                shell.stdout.fileno(): stdout.extend,
                shell.stderr.fileno(): stderr.extend,
            }
            while shell.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    shell.wait(0 if sinks else _POLL_S)
                pump(sinks, _POLL_S if sinks and shell.returncode is None else 0)
                if len(stdout) + len(stderr) > MAX_OUTPUT_BYTES:
                    raise CommandError(f"{script[:80]!r} printed more than {MAX_OUTPUT_BYTES} bytes")
                if shell.returncode is None and awake() > deadline:
                    raise DisconnectedError(f"{script[:80]!r} did not end within {timeout_s:g} s")
        return Completed(shell_status(shell.returncode), bytes(stdout), bytes(stderr))

    def start(self, launch: Launch) -> AbstractContextManager[Running]:
        return started(launch, Path(self.root), self._variables)

    def attach(self, launch: Launch) -> int:
        return attached(launch, self._variables)

    def push(self, uploads: Sequence[Upload]) -> None:
        for upload in uploads:
            try:
                _write(upload)
            except OSError as error:
                with suppress(OSError):  # As adbd does. A part of a file would keep the disk full.
                    Path(upload.path).unlink()
                raise TransferError(f"cannot push {upload.path}: {error.strerror}") from error

    def pull(self, path: str, limit_bytes: int) -> Iterator[bytes]:
        size = 0
        try:
            if not Path(path).is_file():  # A pipe might never end.
                raise MissingFileError(f"cannot pull {path}: there is no such file")
            with Path(path).open("rb") as file:
                while data := file.read(_READ_BYTES):
                    size += len(data)
                    if size > limit_bytes:
                        raise FileTooLargeError(f"{path} is larger than the limit of {limit_bytes} bytes")
                    yield data
        except OSError as error:
            raise MissingFileError(f"cannot pull {path}: {error.strerror}") from error

    @property
    def _variables(self) -> dict[str, str]:
        return {**self.environment, **self.driver_environment, "TESTRACK_TMP": str(self.disk)}


def _feed(pipe: IO[bytes], data: bytes) -> None:
    """The script need not read it."""
    with suppress(BrokenPipeError, ValueError), pipe:
        pipe.write(data)


def _write(upload: Upload) -> None:
    path = Path(upload.path)
    path.unlink(missing_ok=True)  # It may be a link, or a running program.
    with path.open("xb") as file:
        file.writelines([upload.content] if isinstance(upload.content, bytes) else upload.content())
    path.chmod(0o755 if upload.executable else 0o644)
    os.utime(path, (upload.mtime, upload.mtime))
