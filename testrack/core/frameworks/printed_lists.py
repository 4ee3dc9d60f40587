"""A list of tests that a program can only print, among whatever else it and its threads print."""

import re
from collections import Counter

from testrack.core.errors import TestrackError
from testrack.core.frameworks.framework import Ask, StartOptions

_MOST_LISTINGS = 8


class UnsteadyListError(TestrackError):
    """The program lists its tests, but they cannot be told from its other output."""


def printed_lines(ask: Ask, listing: StartOptions, nothing: StartOptions) -> list[str]:
    """The lines that come again when it is asked again, and that it does not print when asked for `nothing`.

    It asks until two lists agree or, where the other lines keep changing, until a list adds no name. Another
    thread can print between a name and its line's end. That leaves an empty line, which must be explained.
    """
    others: list[list[str]] = []
    answers: list[list[str]] = []
    names = Counter[str]()
    for _ in range(_MOST_LISTINGS):
        others.append([_shape(line) for line in _lines(ask, nothing)])
        answers.append(_lines(ask, listing))
        noise = {""}.union(*others)
        lists = [[line for line in answer[:-1] if _shape(line) not in noise] for answer in answers]
        earlier_names, names = names, _repeated(lists)
        own_empty_lines = max(1, *(lines.count("") for lines in others))
        if any(each.count("") - own_empty_lines > (names - Counter(each)).total() for each in answers):
            continue
        if lists[-1] in lists[:-1]:
            return lists[-1]
        are_whole_lines = not any(lines[-1] for lines in others)
        if len(lists) > 2 and names == earlier_names and are_whole_lines and noise != set(others[0]):
            return list(names.elements())
    raise UnsteadyListError("its other output gets into the list; keep it quiet while it lists")


def _repeated(lists: list[list[str]]) -> Counter[str]:
    """The lines of at least two lists, as often as both have them."""
    seen, repeated = Counter[str](), Counter[str]()
    for lines in map(Counter, lists):
        repeated |= seen & lines
        seen |= lines
    return repeated


def _lines(ask: Ask, settings: StartOptions) -> list[str]:
    return re.split("\r?\n", ask(settings).output.decode(errors="replace"))


def _shape(line: str) -> str:
    """Without what changes from one process to the next: numbers and addresses."""
    return re.sub(r"0x[0-9a-fA-F]+|\d+", "0", line)
