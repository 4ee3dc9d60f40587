"""How a device is reached. All that lies above uses these calls, and so works on every transport."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

ROOT = '"${TESTRACK_TMP:-/data/local/tmp}/testrack"'
"""Testrack's folder, as a word for the device's shell."""
BUILT_INS = frozenset("[ cat echo false kill print printf pwd realpath sleep test true".split())  # noqa: SIM905
"""Over adb, mksh runs these itself."""
OUTPUT_PIPE = "\0pipe"
"""In a launch's variable, stands for a path by which any of its processes can open its output."""
ROOT_LINK = "\0root"
"""In a launch's variable, stands for a path to Testrack's folder that has no space in it."""
SCRIPT_TIMEOUT_S = 30
MAX_OUTPUT_BYTES = 64 << 20
MAX_REPORT_BYTES = 128 << 20


@dataclass(frozen=True, slots=True)
class Completed:
    status: int
    stdout: bytes
    stderr: bytes

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def error_text(self) -> str:
        return self.stderr.decode(errors="replace").strip()


@dataclass(frozen=True, slots=True)
class Upload:
    """It replaces what file is there, and gets `mtime` once it is whole. Android 9 cannot make its folder."""

    path: str
    content: bytes | Callable[[], Iterable[bytes]]
    executable: bool = False
    mtime: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Launch:
    """A program to start. In `argv` and `env`, `REPORT` stands for a path in a scratch folder of its own."""

    argv: Sequence[str]
    folder: str
    env: Mapping[str, str]
    """Added to the device's own variables, less those in `unset` and gtest's."""
    unset: Sequence[str]
    first_libraries: Sequence[str]
    last_libraries: Sequence[str]
    """These two go round the device's own LD_LIBRARY_PATH."""
    relay: str = ""
    """A program on the device to use in place of `cat`, by a transport that must pass `OUTPUT_PIPE` on."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Ending:
    status: int
    """128 + n after signal n."""
    by_signal: bool = False
    has_started: bool = True
    is_disk_full: bool = False
    report: bytes = b""
    """What the program wrote to the paths that start with `REPORT`."""


class Running(Protocol):
    """A started program. Once it ends, so does all that it started."""

    @property
    def pid(self) -> int | None: ...

    @property
    def has_ended(self) -> bool:
        """All of its output has been read."""
        ...

    @property
    def ending(self) -> Ending | None:
        """None until it has ended, and if nothing tells how it did."""
        ...

    def read(self, timeout_s: float) -> bytes:
        """The next piece of stdout and stderr, which may be empty."""
        ...

    def kill(self) -> None:
        """Does not wait: read on to the end."""
        ...


class Transport(Protocol):
    """Threads can share one. Any call raises `DisconnectedError` if the device is lost or too slow."""

    @property
    def serial(self) -> str: ...

    @property
    def root(self) -> str:
        """Testrack's folder on the device. `run/` in it is scratch."""
        ...

    @property
    def driver_environment(self) -> Mapping[str, str]:
        """What gives a process on this host the device's Vulkan driver. Empty where that is elsewhere."""
        ...

    def run(self, script: str, *, timeout_s: float = SCRIPT_TIMEOUT_S, stdin: bytes = b"") -> Completed:
        """Run a short script, for any POSIX shell, to its end."""
        ...

    def start(self, launch: Launch) -> AbstractContextManager[Running]:
        """The program is killed when the block or this process ends."""
        ...

    def attach(self, launch: Launch) -> int:
        """Run a program for the user, on this process's streams and without a deadline. Gives its status."""
        ...

    def push(self, uploads: Sequence[Upload]) -> None:
        """Write the files in order. A `TransferError` leaves the rest unwritten."""
        ...

    def pull(self, path: str, limit_bytes: int) -> Iterator[bytes]:
        """The file's content. Iterating raises `MissingFileError` or `FileTooLargeError`."""
        ...
