"""One dispatch, as both sides captured it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from testrack.agent.capture import gaps
from testrack.agent.capture.entries import WRITES, Resource
from testrack.agent.capture.formats import FORMATS
from testrack.agent.capture.recording import Dispatch, Recording
from testrack.agent.capture.values import Bytes, Element, Mask, scan, widened
from testrack.core.vulkan.capture import Difference, Parting, Tolerance

_SLICE_BYTES = 1 << 20


class ComparedOutputs(NamedTuple):
    error: float
    difference: Difference | None
    """It says nothing of the inputs yet."""
    gaps: list[str]
    is_whole: bool
    """All that the dispatch can have written was compared."""
    parting: Parting | None
    short_bytes: int
    """What was kept of an output that may well go on beyond that, or 0."""


def quiet_bytes(kept_bytes: int) -> int:
    """An output that is cut short is taken to have ended if so much before the cut is unchanged."""
    return max(32 << 10, kept_bytes // 32)


@dataclass(frozen=True)
class DispatchPair:
    suspect: Dispatch
    reference: Dispatch
    recordings: tuple[Recording, Recording]

    @property
    def sides(self) -> tuple[Dispatch, Dispatch]:
        return self.suspect, self.reference

    @property
    def has_content(self) -> bool:
        return all(side.content is not None for side in self.sides)

    @property
    def resources(self) -> dict[str, tuple[Resource, Resource]]:
        """Those that both sides have, in the same shape."""
        ours, theirs = self.suspect.resources, self.reference.resources
        both = {name: (ours[name], theirs[name]) for name in ours if name in theirs}
        return {name: (one, other) for name, (one, other) in both.items() if _shape(one) == _shape(other)}

    def kept_bytes(self, name: str) -> int:
        return min(each.kept_bytes for each in self.resources[name])

    def element(self, name: str, access: int, like: Element | None = None) -> Element | None:
        """None if the resource cannot be compared."""
        size = self.kept_bytes(name)
        return self.suspect.shader.element(self.resources[name][0], size, access, like) if size else None

    def contents(self, name: str, *, is_after: bool = False) -> Iterator[Bytes]:
        """The suspect's and the reference's, as far as both were kept."""
        for recording, side in zip(self.recordings, self.sides, strict=True):
            yield recording.content(side, name, is_after=is_after)[: self.kept_bytes(name)]

    def written(self, name: str) -> tuple[Bytes, Bytes, Mask, bool]:
        """Both outputs, what either side changed, and whether one did so beyond the end of the other's."""
        size, end = self.kept_bytes(name), min(each.size for each in self.resources[name])
        (got, among), (expected, more) = (
            _output(recording, side, name)
            for recording, side in zip(self.recordings, self.sides, strict=True)
        )
        overruns = bool(among[end:].any() or more[end:].any())
        among[:size] |= more[:size]
        return got[:size], expected[:size], among[:size], overruns

    def outputs(self, tolerance: Tolerance, *, inherits_rounding: bool) -> ComparedOutputs:
        blocks = self.suspect.shader.blocks
        worst, difference, found, short_bytes = 0.0, None, [], 0
        is_whole = bool(blocks and not blocks.uses_addresses)
        names = dict.fromkeys(
            name for side in self.sides for name, each in side.resources.items() if each.is_written
        )
        unlike = [name for name in names if name not in self.resources]
        for name in (name for name in names if name in self.resources):
            element = self.element(name, WRITES)
            if gap := gaps.of_content(self, name, element):
                found.append(gap)
            if not element:
                is_whole = False
                continue
            got, expected, among, overruns = self.written(name)
            if gap and (not among.any() or among[-quiet_bytes(len(among)) :].any()):
                short_bytes = len(among)
            allowed = widened(tolerance, element, expected, among) if inherits_rounding else tolerance
            error, off = scan(element, got, expected, allowed, among)
            worst, unlike = max(worst, error), unlike + [name] * overruns
            if error > 1 and not difference:
                difference = self._difference(name, element, got, expected, off)
        is_whole &= not (short_bytes or unlike)
        return ComparedOutputs(
            worst, difference, found, is_whole, self._parting(unlike, is_off=worst > 1), short_bytes
        )

    def _parting(self, unlike: list[str], *, is_off: bool) -> Parting | None:
        """Other group counts are other work only if the results differ, and no constant explains them."""
        ours, theirs = self.sides
        if unlike:
            words = [
                f"with {_described(side.resources.get(unlike[0]))} as {unlike[0]}" for side in self.sides
            ]
        elif is_off and ours.groups != theirs.groups and ours.specialization == theirs.specialization:
            words = [
                f"in {_times(side.groups)} groups" if any(side.groups) else "indirectly"
                for side in self.sides
            ]
        else:
            return None
        name = ours.shader.name
        return Parting(dispatch=ours.number, suspect=f"{name} {words[0]}", reference=f"{name} {words[1]}")

    def _difference(self, name: str, element: Element, got: Bytes, expected: Bytes, off: Mask) -> Difference:
        resource, start = self.resources[name][0], int(off.argmax())
        values, index = element.count(len(got)), element.count(start)
        shape: tuple[int, ...] = (values,)
        position: tuple[int, ...] = (index,)
        if resource.is_image:
            shape, texel = resource.extent, index // FORMATS[resource.format].channels
            position = tuple(map(int, np.unravel_index(texel, shape, order="F")))
        return Difference(
            dispatch=self.suspect.number,
            shader=self.suspect.shader.name,
            inputs_agreed=None,
            binding=name,
            resource="image" if resource.is_image else "buffer",
            element=element.name,
            shape=shape,
            values=values,
            off=int(np.count_nonzero(off)),
            index=index,
            position=position,
            got=element.text(got, start),
            expected=element.text(expected, start),
        )

    def push_constants(self) -> tuple[Element, Bytes, Bytes] | None:
        shader, size = self.suspect.shader, max(len(side.push_constants) for side in self.sides)
        if not (size and shader.blocks and shader.blocks.push_constants):
            return None
        ours, theirs = (
            np.frombuffer(side.push_constants.ljust(size, b"\0"), np.uint8) for side in self.sides
        )
        element = shader.block(shader.blocks.push_constants, size)
        return (element, ours, theirs) if element and element.scalars else None


def _output(recording: Recording, dispatch: Dispatch, name: str) -> tuple[Bytes, Mask]:
    """With the bytes that the dispatch changed."""
    before, after = recording.content(dispatch, name), recording.content(dispatch, name, is_after=True)
    mask = before.view(np.bool_)  # It takes their place, a slice at a time, to spare memory.
    for start in range(0, len(after), _SLICE_BYTES):
        part = slice(start, start + _SLICE_BYTES)
        mask[part] = before[part] != after[part]
    return after, mask


def _shape(resource: Resource) -> object:
    return None if resource.gap else (resource.format, resource.extent)


def _described(resource: Resource | None) -> str:
    if not resource or resource.gap:
        return "what cannot be captured" if resource else "nothing"
    if resource.is_image:
        return f"a {_times(resource.extent)} {FORMATS[resource.format].element.name} image"
    return f"{resource.size:,} bytes"


def _times(numbers: tuple[int, ...]) -> str:
    return "x".join(map(str, numbers))
