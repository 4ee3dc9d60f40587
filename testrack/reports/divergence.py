"""A divergence in words, and as a plot."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from testrack.core.vulkan.capture import Deviation, Difference, Parting
from testrack.messages.answers import DivergenceAnswer, DivergenceEnding
from testrack.reports.wording import plural

FOLDER = "files/divergence"
_MOST_BARS = 300
_DECADES = 4
"""On each side of the tolerance."""


class ErrorBar(NamedTuple):
    x: float
    width: float
    height: float
    """All run from 0 to 1. The tolerance is at half the height."""
    worst: Deviation


def conclusion(answer: DivergenceAnswer) -> str:
    if answer.ending is DivergenceEnding.UNOBSERVED or not answer.suspect:
        return f"No answer: {answer.reason}."
    gpu, place = answer.suspect.gpu, f"{answer.dispatch or 0:,} of {answer.dispatches:,}"
    other = answer.reference.gpu if answer.reference else None
    if answer.ending is DivergenceEnding.FOUND:
        how = f"on {gpu}" if other else f"between two executions on {gpu}"
        return f"Dispatch {place}, {answer.shader}, is the first to differ {how}."
    sides = f"{gpu} and {other}" if other else f"{answer.comparisons + 1} executions on {gpu}"
    if answer.ending is DivergenceEnding.DIFFERENT_WORK:
        return f"From dispatch {answer.dispatch:,} on, {sides} do different work."
    return f"No dispatch differs, of {answer.dispatches:,}, between {sides}."


def details(answer: DivergenceAnswer) -> Iterator[str]:
    difference = answer.difference
    if answer.parting and answer.ending is DivergenceEnding.DIFFERENT_WORK:
        yield _parting(answer.parting)
        compared = (
            f"{len(answer.deviations):,} of the suspect's {answer.dispatches:,} could still be compared"
        )
        first = (
            difference and f"dispatch {difference.dispatch:,}, {difference.shader}, is the first to differ"
        )
        yield f"{compared}, and {first or 'none differs'}."
    if difference:
        yield f"{_inputs(difference)} {_output(difference)}"
        if difference.files:
            yield f"Its inputs and both outputs are in {FOLDER}/ of the results."
    if answer.parting and answer.ending is DivergenceEnding.FOUND:
        yield f"Later, the sides do different work. {_parting(answer.parting)}"


def _parting(parting: Parting) -> str:
    suspect, reference = (each or "absent" for each in (parting.suspect, parting.reference))
    return f"Dispatch {parting.dispatch:,} is {suspect} on the suspect, and {reference} on the reference."


def _inputs(difference: Difference) -> str:
    if difference.inputs_agreed is None:
        return "Not all of its inputs could be compared."
    if difference.inputs_agreed:
        return "Its inputs agreed."
    return f"Its inputs already differed, in {' and '.join(difference.other_inputs)}, so look before it too."


def _output(of: Difference) -> str:
    binding = of.binding[:1].upper() + of.binding[1:]
    shape = f", {'x'.join(map(str, of.shape))}" if of.resource == "image" else ""
    count = f"{of.off:,} of {plural(of.values, 'value')} {'is' if of.off == 1 else 'are'} off"
    first = f"the first is at {list(of.position)}: {of.got} instead of {of.expected}"
    return f"{binding} ({of.element} {of.resource}{shape}): {count}; {first}."


def bars(answer: DivergenceAnswer) -> list[ErrorBar]:
    """On a logarithmic scale. Where dispatches share a bar, the worst shows."""
    count = min(answer.dispatches, _MOST_BARS)
    worst: dict[int, Deviation] = {}
    for each in answer.deviations if count else ():
        place = (each.dispatch - 1) * count // answer.dispatches
        worst[place] = max(worst.get(place, each), each, key=lambda one: one.error)
    return [ErrorBar(place / count, 1 / count, _height(each.error), each) for place, each in worst.items()]


def _height(error: float) -> float:
    decades = math.log10(error) if error > 0 else -_DECADES
    return min(1, max(0.01, 0.5 + decades / (2 * _DECADES)))
