"""Taking the tracer's records out of a program's output. native/channel.h says how they get there."""

import re
import secrets
from collections.abc import Iterator

_FIRST_BYTE = b"\x1d"
_LONGEST_RECORD_BYTES = 4096


class Sieve:
    def __init__(self, mark: str = "") -> None:
        self.mark = mark or secrets.token_hex(8)
        self._start = _FIRST_BYTE + self.mark.encode()
        self._records = re.compile(b"%b.*\n(?:%b.*\n)*" % (self._start, self._start))
        self._held = b""

    def feed(self, data: bytes) -> Iterator[bytes | list[bytes]]:
        """The program's own bytes, and lists of records, in order. `data` can be cut anywhere."""
        data, done = self._held + data, 0
        for found in self._records.finditer(data):
            if found.start() > done:
                yield data[done : found.start()]
            yield found[0][len(self._start) : -1].split(b"\n" + self._start)
            done = found.end()
        cut = data.rfind(_FIRST_BYTE, max(done, len(data) - _LONGEST_RECORD_BYTES))
        if cut < 0 or not self._start.startswith(data[cut : cut + len(self._start)]):
            cut = len(data)
        self._held = data[cut:]
        if cut > done:
            yield data[done:cut]

    def flush(self) -> bytes:
        """What only looked like the start of a record."""
        held, self._held = self._held, b""
        return held

    def framed(self, record: bytes) -> bytes:
        return self._start + record + b"\n"
