"""What gtest's assertions and skips say, picked from a log."""

import re

from jobs.log import MESSAGE_LIMIT_BYTES, opening

_FAILURE = re.compile(rb"(?::\d{1,9}|unknown file): Failure\n")
_SKIP = re.compile(rb"(?::\d{1,9}|unknown file): Skipped\n")


def failure_text(log: bytes) -> str | None:
    """From the first failed assertion's file and line onwards."""
    if found := _FAILURE.search(log):
        line = max(log.rfind(b"\n", 0, found.start()) + 1, found.start() - MESSAGE_LIMIT_BYTES // 4)
        return opening(log[line:])
    return None


def skip_reason(log: bytes) -> str | None:
    if found := _SKIP.search(log):
        # gtest prints the reason of a global skip twice.
        return "\n".join(dict.fromkeys(opening(log[found.end() :]).splitlines()))
    return None
