"""A dispatch's inputs and both outputs, as .npy files."""

from collections.abc import Iterator, Mapping
from io import BytesIO

import numpy as np

from testrack.agent.capture.entries import WRITES, Resource
from testrack.agent.capture.formats import FORMATS
from testrack.agent.capture.pairs import DispatchPair
from testrack.agent.capture.values import Bytes, Element


def files_of(pair: DispatchPair, inputs: Mapping[str, Element | None]) -> Iterator[tuple[str, bytes]]:
    """The reference's inputs are among them only where they are not the suspect's, bit for bit."""
    for name, (resource, _) in pair.resources.items():
        stem = "_".join(name.replace("[", " ").replace("]", "").split())
        if element := inputs.get(name):
            yield from _inputs(stem, resource, element, *pair.contents(name))
        if resource.is_written and (element := pair.element(name, WRITES)):
            for side, data in zip(("suspect", "reference"), pair.contents(name, is_after=True), strict=True):
                yield f"output_{stem}_{side}.npy", _npy(resource, element, data)
    if pushed := pair.push_constants():
        yield from _inputs("push_constants", None, *pushed)


def _inputs(
    stem: str, resource: Resource | None, element: Element, ours: Bytes, theirs: Bytes
) -> Iterator[tuple[str, bytes]]:
    yield f"input_{stem}.npy", _npy(resource, element, ours)
    if not np.array_equal(ours, theirs):
        yield f"input_{stem}_reference.npy", _npy(resource, element, theirs)


def _npy(resource: Resource | None, element: Element, data: Bytes) -> bytes:
    array = element.array(data)
    if resource and resource.is_image:
        channels = FORMATS[resource.format].channels
        array = array.reshape(resource.extent[::-1] + (channels,) * (channels > 1))
    np.save(file := BytesIO(), array)
    return file.getvalue()
