"""Whether a dispatch's inputs agreed. Memory that nobody wrote holds noise, which must not count."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import islice

import numpy as np

from testrack.agent.capture import gaps
from testrack.agent.capture.entries import PUSH_BYTES, READS, WRITES, Resource
from testrack.agent.capture.pairs import DispatchPair
from testrack.agent.capture.values import Bytes, Element, Mask, scan, widened
from testrack.core.vulkan.capture import Difference, Tolerance

_MOST_WRITERS = 4
_ISOLATED_SHARE = 0.02


class Agreement(Enum):
    AGREES = auto()
    BUT_FOR_NOISE = auto()
    DIFFERS = auto()
    UNSURE = auto()


def agreement(
    element: Element, got: Bytes, expected: Bytes, tolerance: Tolerance, written: Mask
) -> Agreement:
    """`written` is what earlier dispatches changed. What the program itself wrote can only be guessed."""
    off = scan(element, got, expected, tolerance, None).off
    if not off.any():
        return Agreement.AGREES
    if written.any():
        is_off = scan(element, got, expected, tolerance, written).error > 1
        return Agreement.DIFFERS if is_off else Agreement.BUT_FOR_NOISE
    width = min(scalar.itemsize for scalar in element.scalars)
    size = len(got) - len(got) % width
    ours, theirs = (each[:size].view(f"u{width}") != 0 for each in (got, expected))
    off = off[:size:width]
    first, count, agreeing = int(off.argmax()), np.count_nonzero(off), ours & theirs & ~off
    if agreeing[:first].any() and np.count_nonzero(agreeing[first:]) < count / 2:
        return Agreement.BUT_FOR_NOISE  # Data, and then the rest of the buffer.
    is_data = np.count_nonzero(off & ours & theirs) > count / 2  # Fresh memory is zero on most drivers.
    is_padding = count > 1 and _ISOLATED_SHARE < count / len(off) < 1 - _ISOLATED_SHARE and agreeing.any()
    return Agreement.DIFFERS if is_data and not is_padding else Agreement.UNSURE


def writers(resource: Resource, earlier: Sequence[DispatchPair]) -> Iterator[tuple[DispatchPair, str]]:
    """Those that may have written to the suspect's resource, with their names for it.

    The latest come first, but an output that starts before it comes last: few are as long as they are bound.
    """
    found = (
        (pair, name)
        for starts_within in (True, False)
        for pair in reversed(earlier)
        for name, (output, _) in pair.resources.items()
        if output.is_written
        and output.overlaps(resource)
        and (output.offset >= resource.offset) == starts_within
    )
    return islice(found, _MOST_WRITERS)


def input_elements(pair: DispatchPair, earlier: Sequence[DispatchPair]) -> dict[str, Element | None]:
    """Where a shader has several views of an input, its writer tells which is meant."""
    elements = {}
    for name, (resource, _) in pair.resources.items():
        if resource.is_read:
            wrote = (writer.element(output, WRITES) for writer, output in writers(resource, earlier))
            elements[name] = pair.element(name, READS, next(wrote, None))
    return elements


def with_inputs(
    difference: Difference,
    pair: DispatchPair,
    earlier: Sequence[DispatchPair],
    tolerance: Tolerance,
    *,
    inherits_rounding: bool,
) -> tuple[Difference, list[str]]:
    """With sentences on what is left open."""
    ours, theirs = pair.sides
    names = dict.fromkeys(
        name for side in pair.sides for name, each in side.resources.items() if each.is_read
    )
    others = [name for name in names if name not in pair.resources]
    is_whole = bool(ours.shader.blocks and not ours.shader.blocks.uses_addresses)
    sentences = []
    for name, element in input_elements(pair, earlier).items():
        if gap := gaps.of_content(pair, name, element):
            sentences.append(gap)
        found = _agreement(pair, name, element, earlier, tolerance, inherits_rounding) if element else None
        is_whole &= not gap and found is not Agreement.UNSURE
        if found is Agreement.DIFFERS:
            others.append(name)
        elif found in (Agreement.BUT_FOR_NOISE, Agreement.UNSURE):
            guess = "the program's own data, or " if found is Agreement.UNSURE else "it seems, "
            sentences.append(
                f"Before dispatch {ours.number:,}, {name} differed in values that no dispatch was seen to "
                f"write: {guess}memory that was never written."
            )
    if (pushed := pair.push_constants()) and scan(*pushed, tolerance, None).error > 1:
        others.append("push constants")
    if len(ours.push_constants) == PUSH_BYTES:
        sentences.append(f"Push constants beyond the first {PUSH_BYTES} bytes are not captured.")
    if ours.specialization != theirs.specialization:
        others.append("specialization constants")
    agreed = False if others else is_whole or None
    return difference.model_copy(update={"inputs_agreed": agreed, "other_inputs": tuple(others)}), sentences


def _agreement(
    pair: DispatchPair,
    name: str,
    element: Element,
    earlier: Sequence[DispatchPair],
    tolerance: Tolerance,
    inherits_rounding: bool,
) -> Agreement:
    resource = pair.resources[name][0]
    written = np.full(pair.kept_bytes(name), resource.holds_parameters)
    for age, (writer, output) in enumerate(writers(resource, earlier)):
        wrote = writer.element(output, WRITES) if writer.has_content else None
        # What is left of an older tensor of another type is noise.
        if wrote and (not age or wrote.scalars == element.scalars):
            shift = writer.resources[output][0].offset - resource.offset
            _add(written[max(0, shift) :], writer.written(output)[2][max(0, -shift) :])
    got, expected = pair.contents(name)
    if inherits_rounding and not resource.holds_parameters:
        tolerance = widened(tolerance, element, expected, written if written.any() else None)
    return agreement(element, got, expected, tolerance, written)


def _add(mask: Mask, more: Mask) -> None:
    mask[: len(more)] |= more[: len(mask)]
