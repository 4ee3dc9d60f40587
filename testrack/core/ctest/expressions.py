"""CMake's regular expressions, on a test's output as CTest reads it."""

import re
from functools import lru_cache

_PIECE = re.compile(r"\\(.)|\[(\^?+)(\]?+[^]]*)\]|(.)", re.DOTALL)
_REPEATS = ("*", "+", "?")
_ANY_TEXT = ([".", "*"], ["(", ".", "*", ")"])


def as_ctest_reads(output: bytes) -> bytes:
    """It reads lines, which a NUL ends too, and gives each a plain line feed."""
    text = output.replace(b"\0", b"\n").replace(b"\r\n", b"\n")
    return text if text.endswith(b"\n") or not text else text + b"\n"


def finds(expression: str, output: bytes) -> bool:
    """An expression that CMake cannot compile is found nowhere, as in CTest."""
    pattern = _compiled(expression)
    return pattern is not None and pattern.search(output) is not None


@lru_cache(maxsize=1024)
def _compiled(expression: str) -> re.Pattern[bytes] | None:
    pieces = [_translated(piece) for piece in _PIECE.finditer(expression)]
    # Python would take these for its own extensions, such as `.*?` and `(?i)`.
    repeats_nothing = any(
        piece in _REPEATS and before in (*_REPEATS, "(", "|")
        for before, piece in zip(["(", *pieces], pieces, strict=False)
    )
    if repeats_nothing:
        return None
    try:
        return re.compile("".join(_without_leading_wildcards(pieces)).encode(), re.DOTALL)
    except re.error:
        return None


def _translated(piece: re.Match[str]) -> str:
    """A backslash only quotes, braces are plain, and anchors are for the whole text."""
    quoted, negation, members, other = piece.groups()
    if members is not None:
        return "[" + negation + re.sub(r"[][^&~|\\]", r"\\\g<0>", members) + "]"
    if other == "$":
        return r"\Z"
    if other in ("[", "\\"):  # Left open. Python refuses an open group, whatever follows.
        return "(?P<"
    return other if other and other in ".^()|*+?" else re.escape(quoted or other)


def _without_leading_wildcards(pieces: list[str]) -> list[str]:
    """They change nothing that a search finds, and make it take minutes in a megabyte."""
    kept: list[str] = []
    start = depth = 0
    """Of the current alternative in `kept`, and of the groups that are open."""
    for piece, following in zip(pieces, [*pieces[1:], ""], strict=False):
        kept.append(piece)
        depth += (piece == "(") - (piece == ")")
        if piece == "|" and not depth:
            start = len(kept)
        elif kept[start:] in _ANY_TEXT and following not in _REPEATS:
            del kept[start:]
    return kept
