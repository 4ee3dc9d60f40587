"""Child processes that cannot outlive Testrack, even after kill -9, and reading what they print."""

import os
import select
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# The watcher leads the process group and blocks on a pipe whose other end only Testrack holds. The kernel
# closes that end however Testrack dies. PR_SET_PDEATHSIG would follow a thread, and miss grandchildren.
_WATCHER = 'trap "" HUP INT TERM; read _; [ -z "$1" ] || rm -rf -- "$1"; kill -KILL 0'
_EXIT_TIMEOUT_S = 30
_READ_BYTES = 1 << 20  # All that a pipe can hold.

Sink = Callable[[bytes], object]


@contextmanager
def tethered(
    argv: Sequence[str | Path], *, scratch: Path | None = None, **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """Run `argv` in a process group of its own, which is killed when the block or this process ends.

    `scratch` is a folder to remove at that moment. `options` go to `subprocess.Popen`.
    """
    watcher = subprocess.Popen(
        ["/bin/sh", "-c", _WATCHER, "testrack-tether", scratch or ""],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.defpath},
        process_group=0,
    )
    with watcher:
        options.setdefault("stdin", subprocess.DEVNULL)
        with subprocess.Popen(argv, process_group=watcher.pid, **options) as process:
            try:
                yield process
            finally:
                watcher.communicate(timeout=_EXIT_TIMEOUT_S)
                process.kill()  # It may have left the group.


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder that goes when the block or this process ends. It can be named in a PATH."""
    parent = tempfile.gettempdir()
    folder = Path(tempfile.mkdtemp(prefix="testrack-", dir="/tmp" if os.pathsep in parent else parent))
    with tethered(["true"], scratch=folder):
        yield folder


def pump(sinks: dict[int, Sink], wait_s: float) -> bool:
    """Pass on what each pipe or socket holds, and forget those that have ended. False if all were quiet."""
    poller = select.poll()
    for stream in sinks:
        poller.register(stream, select.POLLIN)
    ready = poller.poll(wait_s * 1000)
    for stream, _ in ready:
        try:
            data = os.read(stream, _READ_BYTES)
        except ConnectionError:
            data = b""
        if data:
            sinks[stream](data)
        else:
            del sinks[stream]
    return bool(ready)
