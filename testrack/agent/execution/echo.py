"""A batch's output as it comes: all of it for `--verbose`, and else the last lines of a slow test."""

import time
from collections.abc import Callable

from testrack.core.wire.events import DEVICE_MARK, Output

MOST_BYTES = 16 << 20
SLOW_S = 2
TAIL_BYTES = 4096
_LONGEST_LINE_BYTES = 4096
_BYTES_PER_PAUSE_S = 32 << 10
"""The pause between two tails grows with what was sent, so that a flood of an hour costs about 1 MiB."""


class Echo:
    """It sends whole lines, each after the device's name, so that those of several devices can mix."""

    def __init__(
        self,
        device: str,
        emit: Callable[[Output], None],
        *,
        verbose: bool,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._prefix, self._emit = device.encode() + DEVICE_MARK, emit
        self._verbose, self._clock = verbose, clock
        self._unsent = b""
        self._sent_bytes = 0
        self._due_at = clock() + SLOW_S
        self._is_followed = False
        """Some of the running test's output was sent."""

    def write(self, data: bytes) -> None:
        """Nothing means a pause, in which even half a line is worth seeing."""
        is_half_a_line = self._unsent and not self._unsent.endswith(b"\n")
        self._unsent += data or (b"\n" if is_half_a_line else b"")
        if not self._verbose and len(self._unsent) > TAIL_BYTES:
            tail = self._unsent[-TAIL_BYTES:]
            self._unsent = b"[...]\n" + (tail.partition(b"\n")[2] or tail)
        if self._verbose or self._clock() >= self._due_at:
            self._send()

    def end_test(self) -> None:
        if self._is_followed:
            self._send()
        self._is_followed, self._due_at = False, self._clock() + SLOW_S

    def _send(self) -> None:
        *lines, self._unsent = self._unsent.split(b"\n")
        if len(self._unsent) > _LONGEST_LINE_BYTES:
            lines, self._unsent = [*lines, self._unsent], b""
        if not lines or self._sent_bytes > MOST_BYTES:
            return
        self._sent_bytes += sum(map(len, lines)) + len(lines) * (len(self._prefix) + 1)
        if self._sent_bytes > MOST_BYTES:
            lines = [b"(The rest of this batch's output is only in its logs.)"]
        self._is_followed = True
        self._due_at = self._clock() + max(1, self._sent_bytes / _BYTES_PER_PAUSE_S)
        log = b"".join(self._prefix + line + b"\n" for line in lines)
        self._emit(Output(log=log, is_awaited=self._verbose))
