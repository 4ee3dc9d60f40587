"""Output of any length in bounded memory, and the part of it that fits in a message."""

import re

from testrack.core.causes import from_sanitizer_report

LOG_LIMIT_BYTES = 1 << 20
MESSAGE_LIMIT_BYTES = 4000
_TERMINAL_CODE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\)|[(-+][0-~])")
_LAST_LINES = 20
_REPORT_LINES = 6


class CappedLog:
    """Keeps the head and the tail of what is written, and says how much it dropped between them."""

    def __init__(self, limit_bytes: int = LOG_LIMIT_BYTES) -> None:
        self._half = limit_bytes // 2
        self._head = bytearray()
        self._tail = bytearray()
        self._dropped = 0

    @property
    def size(self) -> int:
        """Of all that was written."""
        return len(self._head) + self._dropped + len(self._tail)

    def write(self, data: bytes) -> None:
        room = self._half - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        excess = max(0, len(self._tail) - self._half)
        del self._tail[:excess]
        self._dropped += excess

    def value(self) -> bytes:
        gap = b"\n[... %d bytes left out ...]\n" % self._dropped if self._dropped else b""
        return bytes(self._head + gap + self._tail)


def as_seen(output: bytes) -> bytes:
    """Without the codes that a terminal acts on and does not show, such as colors."""
    return _TERMINAL_CODE.sub(b"", output)


def opening(log: bytes) -> str:
    return as_seen(log[:MESSAGE_LIMIT_BYTES]).decode(errors="replace").strip()


def last_lines(log: bytes) -> str:
    return "\n".join(opening(log[-MESSAGE_LIMIT_BYTES:]).splitlines()[-_LAST_LINES:])


def with_evidence(headline: str, log: bytes) -> str:
    """A program's last words tell the most, but a sanitizer's are a legend: its first name the place."""
    report = opening(from_sanitizer_report(log)).splitlines()[:_REPORT_LINES]
    return "\n".join([headline, *(report or [last_lines(log)])]).rstrip()
