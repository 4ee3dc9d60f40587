"""One dispatch, as both sides captured it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from device_agent.capture import gaps
from device_agent.capture.entries import READS, WRITES, Resource
from device_agent.capture.formats import FORMATS
from device_agent.capture.recording import Dispatch, Recording
from device_agent.capture.values import Bytes, Element, Mask, changed, scan
from jobs.vulkan.capture import Difference, Parting, Tolerance


class Outputs(NamedTuple):
    error: float
    difference: Difference | None
    """It says nothing of the inputs yet."""
    gaps: list[str]
    is_whole: bool
    """All that the dispatch can have written was compared."""
    parting: Parting | None


@dataclass(frozen=True)
class Pair:
    suspect: Dispatch
    reference: Dispatch
    recordings: tuple[Recording, Recording]

    @property
    def sides(self) -> tuple[Dispatch, Dispatch]:
        return self.suspect, self.reference

    @property
    def has_content(self) -> bool:
        return all(side.content is not None for side in self.sides)

    @cached_property
    def resources(self) -> dict[str, tuple[Resource, Resource]]:
        """Those that both sides have, in the same shape."""
        ours, theirs = self.suspect.resources, self.reference.resources
        both = {name: (ours[name], theirs[name]) for name in ours if name in theirs}
        return {name: (one, other) for name, (one, other) in both.items() if _shape(one) == _shape(other)}

    def kept_bytes(self, name: str) -> int:
        return min(each.kept_bytes for each in self.resources[name])

    def element(self, name: str, access: int) -> Element | None:
        """None if the resource cannot be compared."""
        size = self.kept_bytes(name)
        return self.suspect.shader.element(self.resources[name][0], size, access) if size else None

    def contents(self, name: str, *, is_after: bool = False) -> Iterator[Bytes]:
        """The suspect's and the reference's, as far as both were kept."""
        for recording, side in zip(self.recordings, self.sides, strict=True):
            yield recording.content(side, name, is_after=is_after)[: self.kept_bytes(name)]

    def written(self, name: str) -> tuple[Bytes, Bytes, Mask, bool]:
        """Both outputs, what either side changed, and whether one did so beyond the end of the other's."""
        size, outputs, overruns = self.kept_bytes(name), [], False
        among = np.zeros(size, np.bool_)
        for recording, side in zip(self.recordings, self.sides, strict=True):
            after = recording.content(side, name, is_after=True)
            own = changed(recording.content(side, name), after)
            among |= own[:size]
            overruns |= bool(own[min(each.size for each in self.resources[name]) :].any())
            outputs.append(after[:size])
        return outputs[0], outputs[1], among, overruns

    def outputs(self, tolerance: Tolerance) -> Outputs:
        worst, difference, found = 0.0, None, []
        names = dict.fromkeys(
            name for side in self.sides for name, each in side.resources.items() if each.is_written
        )
        unlike = [name for name in names if name not in self.resources]
        for name in (name for name in names if name in self.resources):
            element = self.element(name, WRITES)
            if gap := gaps.of_content(self, name, element):
                found.append(gap)
            if element:
                got, expected, among, overruns = self.written(name)
                error, off = scan(element, got, expected, tolerance, among)
                worst, unlike = max(worst, error), unlike + [name] * overruns
                if error > 1 and not difference:
                    difference = self._difference(name, element, got, expected, off)
        blocks = self.suspect.shader.blocks
        is_whole = bool(blocks and not (blocks.uses_addresses or found or unlike))
        return Outputs(worst, difference, found, is_whole, self._parting(unlike, is_off=worst > 1))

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

    def files(self) -> Iterator[tuple[str, bytes]]:
        """The reference's inputs are among them only where they are not the suspect's, bit for bit."""
        for name, (resource, _) in self.resources.items():
            stem = "_".join(name.replace("[", " ").replace("]", "").split())
            if resource.is_read and (element := self.element(name, READS)):
                yield from _inputs(stem, resource, element, *self.contents(name))
            if resource.is_written and (element := self.element(name, WRITES)):
                for side, data in zip(
                    ("suspect", "reference"), self.contents(name, is_after=True), strict=True
                ):
                    yield f"output_{stem}_{side}.npy", _npy(resource, element.array(data))
        if pushed := self.push_constants():
            yield from _inputs("push_constants", None, *pushed)


def _inputs(
    stem: str, resource: Resource | None, element: Element, ours: Bytes, theirs: Bytes
) -> Iterator[tuple[str, bytes]]:
    yield f"input_{stem}.npy", _npy(resource, element.array(ours))
    if not np.array_equal(ours, theirs):
        yield f"input_{stem}_reference.npy", _npy(resource, element.array(theirs))


def _npy(resource: Resource | None, array: NDArray[Any]) -> bytes:
    if resource and resource.is_image:
        channels = FORMATS[resource.format].channels
        array = array.reshape(resource.extent[::-1] + (channels,) * (channels > 1))
    np.save(file := BytesIO(), array)
    return file.getvalue()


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
