"""Splits a gtest program's output, cut anywhere, into gtest's markers and everything else.

gtest prints a marker in pieces: a color, a tag, the color's end, a name. Another thread can print between any
two of them, so only the tag is relied on.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

SENTINEL = "Testrack.begin"
"""Leads every filter. gtest echoes the filter, which shows where its own output starts, and in what form."""

RUN, OK, FAILED, SKIPPED = " RUN      ", "       OK ", "  FAILED  ", "  SKIPPED "
PASSED, RULE, BANNER, ECHO = "  PASSED  ", "----------", "==========", "echo"

_COLOR, _COLOR_END = rb"\x1b\[0;3[123]m", b"\x1b[m"
_COLORS = re.compile(_COLOR + b"|" + re.escape(_COLOR_END))
_TAGS = "|".join((RUN, OK, FAILED, SKIPPED, PASSED, RULE, BANNER)).encode()
_START = re.compile(rb"\[(%b)\] |Note: Google Test filter = " % _TAGS)
_REST = re.compile(rb"(\x1b\[m)?([^\n\x1b]*)\n?")
_HOLD_BYTES = 4096
_MARKER_LIMIT_BYTES = 1 << 20


class Marker(NamedTuple):
    tag: str
    text: str
    """The rest of its line."""
    line: bytes
    """As a log shows it."""


def without_color(output: bytes) -> bytes:
    return _COLORS.sub(b"", output)


class Splitter:
    """Where gtest prints in color, as it is asked to, only a colored marker is a marker."""

    def __init__(self) -> None:
        self._needs_color: bool | None = None
        """None until gtest has begun."""
        self._in_color = False
        self._held = b""

    def feed(self, data: bytes) -> Iterator[Marker | bytes]:
        data = self._held + data
        hold = data.rfind(b"\n") + 1
        if len(data) - hold > (_MARKER_LIMIT_BYTES if _START.search(data, hold) else _HOLD_BYTES):
            hold = len(data) - _HOLD_BYTES // 2
        self._held = data[hold:]
        return self._split(data[:hold])

    def flush(self) -> Iterator[Marker | bytes]:
        held, self._held = self._held, b""
        return self._split(held)

    def _split(self, data: bytes) -> Iterator[Marker | bytes]:
        done = looked = 0
        while start := _START.search(data, looked):
            rest = _REST.match(data, start.end())
            assert rest
            self._follow_colors(data, looked, start.start())
            tag = start[1].decode() if start[1] else ECHO
            if not self._is_marker(tag, in_color=self._in_color or bool(rest[1])):
                looked = start.end()
                continue
            if before := without_color(data[done : start.start()]):
                yield before
            text = rest[2].removesuffix(b"\r")
            yield Marker(tag, text.decode(errors="replace"), start[0] + text + b"\n")
            done = looked = rest.end()
            self._in_color = False
        self._follow_colors(data, looked, len(data))
        if after := without_color(data[done:]):
            yield after

    def _follow_colors(self, data: bytes, start: int, end: int) -> None:
        if colors := _COLORS.findall(data, start, end):
            # A thread that colors its own lines in the same way both starts and ends a color.
            balance = len(colors) - 2 * colors.count(_COLOR_END)
            self._in_color = colors[-1] != _COLOR_END or self._in_color + balance > 0

    def _is_marker(self, tag: str, *, in_color: bool) -> bool:
        if tag in (ECHO, BANNER) and not self._needs_color and (in_color or self._needs_color is None):
            self._needs_color = in_color
        return self._needs_color is not None and (in_color or not self._needs_color)
