"""What the next pass is to look at."""

from collections import Counter
from collections.abc import Iterable, Sequence

from device_agent.capture.inputs import writers
from device_agent.capture.pairs import Pair
from device_agent.capture.recording import Dispatch
from jobs.vulkan.capture import MOST_PASSES, RANGE_BYTES, Focus, Spans, Wanted

_USABLE_SHARE = 0.85
"""Of a budget. The rest goes to modules, and to room that no dispatch fits."""
_LEAST_RANGE_BYTES = 256 << 10


def spans(numbers: Iterable[int]) -> Spans:
    found: list[tuple[int, int]] = []
    for number in sorted(set(numbers)):
        start = found.pop()[0] if found and found[-1][1] == number else number
        found.append((start, number + 1))
    return tuple(found)


def on_the_rest(focus: Focus, left: Sequence[Pair]) -> Focus:
    """The device takes as many as fit. If all passes are too few for them, long ranges are cut short."""
    room_bytes = focus.budget_bytes * _USABLE_SHARE
    range_bytes = focus.range_bytes
    if focus.number == 1:
        sizes = Counter(
            each.size for pair in left for each in pair.suspect.resources.values() if each.is_written
        )
        while range_bytes > _LEAST_RANGE_BYTES and (
            sum(2 * min(size, range_bytes) * count for size, count in sizes.items())
            > room_bytes * (MOST_PASSES - 2)
        ):
            range_bytes //= 2
    has_room = range_bytes == RANGE_BYTES and sum(map(_cost_bytes, left)) < room_bytes
    return _on(focus, left, left).model_copy(update={"wants_inputs": has_room, "range_bytes": range_bytes})


def on_the_inputs(focus: Focus, pair: Pair, earlier: Sequence[Pair]) -> Focus:
    """Their last writers come too, as far as they fit, to tell what is noise."""
    wanted = {pair.suspect.number: pair}
    for resource, _ in pair.resources.values():
        for writer, _ in writers(resource, earlier) if resource.is_read else ():
            more = wanted | {writer.suspect.number: writer}
            if sum(map(_cost_bytes, more.values())) < focus.budget_bytes * _USABLE_SHARE:
                wanted = more
    update = {"wants_inputs": True, "range_bytes": RANGE_BYTES}
    return _on(focus, [pair], [*wanted.values()]).model_copy(update=update)


def _on(focus: Focus, compared: Sequence[Pair], wanted: Sequence[Pair]) -> Focus:
    return focus.model_copy(
        update={
            "number": focus.number + 1,
            "dispatches": spans(pair.suspect.number for pair in compared),
            "suspect": _wanted([pair.suspect for pair in wanted]),
            "reference": _wanted([pair.reference for pair in wanted]),
        }
    )


def _wanted(dispatches: Sequence[Dispatch]) -> Wanted:
    return Wanted(
        sites=spans(each.site for each in dispatches), executions=spans(each.execution for each in dispatches)
    )


def _cost_bytes(pair: Pair) -> int:
    """With its inputs."""
    return max(
        sum(min(each.size, RANGE_BYTES) * (1 + each.is_written) for each in side.resources.values())
        for side in pair.sides
    )
