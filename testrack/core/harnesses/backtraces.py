"""Native backtraces in a log, and a process's entry in Android's crash buffer."""

import re
from dataclasses import dataclass

FRAME_LIMIT = 64
_LINE_LIMIT_CHARS = 2000
_TOMBSTONE_FRAME = re.compile(r"#\d+ pc (?P<offset>[0-9a-f]{1,16})(?: sp [^/]*)? +(?P<binary>/.+?)(?: \(|$)")
_SANITIZER_FRAME = re.compile(r"#\d+ .*\((?P<binary>[^()]+)\+0x(?P<offset>[0-9a-f]{1,16})\)")
_GLIBC_FRAME = re.compile(
    r"(?P<binary>[^(\[]+)(?:\((?:(?P<symbol>\w*)\+0x(?P<offset>[0-9a-f]{1,16}))?\) ?)?"
    r"\[0x(?P<address>[0-9a-f]{1,16})\]$"
)
_TOMBSTONE_START = "*** *** *** ***"
_TOMBSTONE_TAG = re.compile(r"[A-Z] DEBUG +:")


@dataclass(frozen=True)
class Frame:
    binary: str
    """Its path on the device."""
    offset: int
    symbol: str = ""
    """What the offset counts from, if not the start of the binary."""


def frames(log: str) -> list[Frame]:
    lines = (line.strip() for line in log.splitlines() if len(line) < _LINE_LIMIT_CHARS)
    return list(filter(None, map(_frame, lines)))[:FRAME_LIMIT]


def crash_entry(buffer: str, pid: int) -> str:
    """The newest tombstone of `pid`. Another process writes it, so the id is matched inside the text.

    The buffer also holds the crashes of apps, under other tags, and their lines can fall among these.
    """
    entries: list[list[str]] = [[]]
    for line in filter(_TOMBSTONE_TAG.search, buffer.splitlines()):
        if _TOMBSTONE_START in line:
            entries.append([])
        entries[-1].append(f"{line}\n")
    texts = map("".join, reversed(entries))
    return next(filter(re.compile(rf": pid: {pid}, (?:ppid: \d+, )?tid: ").search, texts), "")


def _frame(line: str) -> Frame | None:
    if found := _TOMBSTONE_FRAME.search(line) or _SANITIZER_FRAME.match(line):
        return Frame(found["binary"], int(found["offset"], 16))
    if found := _GLIBC_FRAME.match(line):
        # glibc gives the address to return to, which can belong to the line after the call.
        offset = int(found["offset"] or found["address"], 16) - 1
        return Frame(found["binary"].strip(), offset, found["symbol"] or "")
    return None
