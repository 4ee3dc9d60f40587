"""A batch's output as it comes, for `--verbose`."""

from collections.abc import Callable

from jobs.wire.events import Output

MOST_BYTES = 16 << 20
_LONGEST_LINE_BYTES = 4096


class Echo:
    """It sends whole lines, each after the device's name, so that those of several devices can mix."""

    def __init__(self, device: str, emit: Callable[[Output], None]) -> None:
        self._prefix, self._emit = f"{device} | ".encode(), emit
        self._unfinished = b""
        self._room_bytes = MOST_BYTES

    def write(self, data: bytes) -> None:
        """Nothing means a pause, in which even half a line is worth seeing."""
        *lines, self._unfinished = (self._unfinished + data).split(b"\n")
        if self._unfinished and (not data or len(self._unfinished) > _LONGEST_LINE_BYTES):
            lines, self._unfinished = [*lines, self._unfinished], b""
        if not lines or self._room_bytes < 0:
            return
        self._room_bytes -= sum(map(len, lines)) + len(lines) * (len(self._prefix) + 1)
        if self._room_bytes < 0:
            lines = [b"(The rest of this batch's output is only in its logs.)"]
        self._emit(Output(log=b"".join(self._prefix + line + b"\n" for line in lines)))
