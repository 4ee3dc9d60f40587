"""What the next pass is to look at."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence

from testrack.agent.capture.entries import Resource
from testrack.agent.capture.inputs import writers
from testrack.agent.capture.pairs import DispatchPair, quiet_bytes
from testrack.core.vulkan.capture import MOST_PASSES, RANGE_BYTES, DispatchRange, Focus, Wanted

_USABLE_SHARE = 0.85
"""Of a budget. The rest goes to modules, and to room that no dispatch fits."""


class Lengths:
    """Engines bind an output from its start to the end of an arena. The other bindings hint at its length."""

    def __init__(self, pairs: Sequence[DispatchPair]) -> None:
        starts: dict[int, set[int]] = defaultdict(set)
        self._reads: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        for pair in pairs:
            for each in pair.suspect.resources.values():
                starts[each.identity].add(each.offset)
                if each.is_read:
                    self._reads[each.identity, each.offset].append((pair.suspect.number, each.size))
        self._starts = {identity: sorted(offsets) for identity, offsets in starts.items()}

    def likely_bytes(self, pair: DispatchPair) -> int:
        """Of its longest output, and enough more to see that it ends there."""
        outputs = (each for each in pair.suspect.resources.values() if each.is_written)
        longest = max((self._of(each, pair.suspect.number) for each in outputs), default=0)
        return min(longest + 2 * quiet_bytes(longest), RANGE_BYTES)

    def _of(self, output: Resource, dispatch: int) -> int:
        if output.is_image:
            return output.size
        reads, starts = self._reads[output.identity, output.offset], self._starts[output.identity]
        reader = bisect_right(reads, dispatch, key=lambda read: read[0])
        if reader < len(reads) and reads[reader][1] < output.size:
            return reads[reader][1]
        following = starts[bisect_right(starts, output.offset) :][:1]
        return min([output.size, *(start - output.offset for start in following)])


def spans(lengths: Mapping[int, int]) -> tuple[DispatchRange, ...]:
    found: list[DispatchRange] = []
    for number, length in sorted(lengths.items()):
        start = found.pop().start if found and found[-1][1:] == (number, length) else number
        found.append(DispatchRange(start, number + 1, length))
    return tuple(found)


def on_the_rest(
    focus: Focus, left: Sequence[DispatchPair], least: Mapping[int, int], pairs: Sequence[DispatchPair]
) -> Focus:
    """The device takes as many as fit. Outputs are cut short only if the passes are too few otherwise.

    `least` has, by dispatch, how much of its outputs is known to be needed.
    """
    room_bytes = focus.budget_bytes * _USABLE_SHARE
    whole_bytes = sum(_cost_bytes(pair, RANGE_BYTES, with_inputs=False) for pair in pairs)
    lengths = Lengths(pairs) if whole_bytes > room_bytes * (MOST_PASSES - 2) else None
    wanted = [
        (pair, max(lengths.likely_bytes(pair), least.get(pair.suspect.number, 0)) if lengths else RANGE_BYTES)
        for pair in left
    ]
    has_room = sum(_cost_bytes(*each) for each in wanted) < room_bytes
    compared = {pair.suspect.number: least.get(pair.suspect.number, 0) for pair in left}
    return _on(focus, compared, wanted, wants_inputs=has_room)


def on_the_inputs(focus: Focus, place: int, pairs: Sequence[DispatchPair], length: int) -> Focus:
    """Their last writers come too, as far as they fit, to tell what is noise."""
    pair, lengths = pairs[place], Lengths(pairs)
    wanted = {pair.suspect.number: (pair, length)}
    for resource, _ in pair.resources.values():
        for writer, _ in writers(resource, pairs[:place]) if resource.is_read else ():
            more = wanted | {writer.suspect.number: (writer, lengths.likely_bytes(writer))}
            if sum(_cost_bytes(*each) for each in more.values()) < focus.budget_bytes * _USABLE_SHARE:
                wanted = more
    return _on(focus, {pair.suspect.number: length}, [*wanted.values()], wants_inputs=True)


def _on(
    focus: Focus,
    compared: Mapping[int, int],
    wanted: Sequence[tuple[DispatchPair, int]],
    *,
    wants_inputs: bool,
) -> Focus:
    def of_side(side: int) -> Wanted:
        by_length = [(pair.sides[side], length) for pair, length in sorted(wanted, key=lambda each: each[1])]
        return Wanted(
            sites=spans({each.site: length for each, length in by_length}),
            executions=spans({each.execution: RANGE_BYTES for each, _ in by_length}),
        )

    return Focus(
        number=focus.number + 1,
        budget_bytes=focus.budget_bytes,
        wants_inputs=wants_inputs,
        dispatches=spans(compared),
        suspect=of_side(0),
        reference=of_side(1),
    )


def _cost_bytes(pair: DispatchPair, length: int, *, with_inputs: bool = True) -> int:
    return max(
        sum(
            2 * min(each.size, length) if each.is_written else min(each.size, RANGE_BYTES) * with_inputs
            for each in side.resources.values()
        )
        for side in pair.sides
    )
