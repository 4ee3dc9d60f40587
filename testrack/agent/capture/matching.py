"""Which dispatch of the reference stands for which of the suspect."""

from collections.abc import Sequence
from difflib import SequenceMatcher

_MOST_ALIGNED = 800
"""Aligning takes quadratic time or more, so it goes a stretch at a time."""


def matched(suspect: Sequence[str], reference: Sequence[str]) -> list[tuple[int, int]]:
    """Pairs of places that hold the same module, in order."""
    pairs: list[tuple[int, int]] = []
    ours = theirs = 0
    while True:
        while ours < len(suspect) and theirs < len(reference) and suspect[ours] == reference[theirs]:
            pairs.append((ours, theirs))
            ours, theirs = ours + 1, theirs + 1
        stretches = (suspect[ours : ours + _MOST_ALIGNED], reference[theirs : theirs + _MOST_ALIGNED])
        if not (found := _aligned(*stretches)):
            return pairs
        pairs += [(ours + one, theirs + other) for one, other in found]
        ours, theirs = pairs[-1][0] + 1, pairs[-1][1] + 1


def _aligned(suspect: Sequence[str], reference: Sequence[str]) -> list[tuple[int, int]]:
    """A model repeats its layers, so the longest run in common can be of two different ones.

    Hence, where the sides merely swap some modules for others, places stay as they are.
    """
    places = [*enumerate(zip(suspect, reference, strict=False))]
    in_place = [(place, place) for place, (ours, theirs) in places if ours == theirs]
    blocks = SequenceMatcher(None, suspect, reference, autojunk=False).get_matching_blocks()
    shifted = [(block.a + step, block.b + step) for block in blocks for step in range(block.size)]
    return max(in_place, shifted, key=len)
