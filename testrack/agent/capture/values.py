"""Comparing the bytes of two resources, value by value."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from testrack.core.vulkan.blocks import Layout
from testrack.core.vulkan.capture import Tolerance

MOST_ERROR = 1e9
_HALF_ROUNDING = 1e-3
_SLICE_VALUES = 1 << 18

Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]
"""One flag for each byte."""


@dataclass(frozen=True)
class Element:
    """What a resource holds."""

    name: str
    layout: Layout
    """One scalar that fills it, or a record for all of it."""
    is_rounded: bool = False
    """Its integers stand for fractions, which drivers may round either way."""

    @classmethod
    def of_block(cls, layout: Layout) -> "Element":
        names = [each.name for each in dict.fromkeys(_scalars(layout))]
        return cls(f"mixed {', '.join(names)}" if names[1:] else "".join(names), layout)

    @cached_property
    def scalars(self) -> list[Layout]:
        return [*dict.fromkeys(_scalars(self.layout))]

    def kinds(self, size: int) -> Bytes:
        """For each byte at which a declared value starts, 1 + its place in `scalars`. Else 0."""
        kinds = np.zeros(max(size, self.layout.itemsize), np.uint8)
        if self.layout.names is None:
            kinds[:: self.layout.itemsize] = 1
        elif self.scalars:
            self._mark(kinds[: self.layout.itemsize].view(self.layout))
        return kinds[:size]

    def _mark(self, array: NDArray[Any]) -> None:
        if array.dtype.names is None:
            array.view(f"<u{array.itemsize}")[...] = 1 + self.scalars.index(array.dtype)
        for name in array.dtype.names or ():
            self._mark(array[name])

    def count(self, size: int) -> int:
        """Of the values in the first bytes. Where all are of one type, padding counts as values."""
        if len(self.scalars) == 1:
            return size // self.scalars[0].itemsize
        return int(np.count_nonzero(self.kinds(size)))

    def text(self, data: Bytes, start: int) -> str:
        scalar = self.scalars[self.kinds(start + 1)[start] - 1 if self.scalars[1:] else 0]
        return str(data[start : start + scalar.itemsize].view(scalar)[0])

    def array(self, data: Bytes) -> NDArray[Any]:
        """Flat if all values are of one type, else of records."""
        if len(self.scalars) == 1:
            return _as(data, self.scalars[0])
        whole = np.zeros(self.layout.itemsize, np.uint8)
        whole[: len(data)] = data[: len(whole)]
        array: NDArray[Any] = whole.view(self.layout).reshape(())
        while array.dtype.names and len(array.dtype.names) == 1:
            array = array[array.dtype.names[0]]
        return array


class Scan(NamedTuple):
    error: float
    off: Mask
    """Set at the first byte of each value that is off."""


def scan(element: Element, got: Bytes, expected: Bytes, tolerance: Tolerance, among: Mask | None) -> Scan:
    """Of the values that have a byte in `among`, or else of all that are declared."""
    worst, off = 0.0, np.zeros(len(got), np.bool_)
    # A shader can write beyond an array's declared length.
    kinds = element.kinds(len(got)) if among is None or element.scalars[1:] else None
    for kind, scalar in enumerate(element.scalars, 1):
        width, bits = scalar.itemsize, np.dtype(f"u{scalar.itemsize}")
        for start in range(0, len(got), _SLICE_VALUES * width):
            part = slice(start, start + _SLICE_VALUES * width)
            unequal = _as(got[part], bits) != _as(expected[part], bits)
            if among is not None:
                unequal &= _as(among[part], bits) != 0
            if kinds is not None:
                unequal &= kinds[part][::width][: len(unequal)] == kind
            places = np.flatnonzero(unequal)
            errors = _errors(
                _as(got[part], scalar)[places], _as(expected[part], scalar)[places], element, tolerance
            )
            off[start + places[errors > 1] * width] = True
            worst = max(worst, float(errors.max(initial=0)))
    return Scan(worst, off)


def widened(tolerance: Tolerance, element: Element, expected: Bytes, among: Mask | None) -> Tolerance:
    """For a tensor that inherits half precision's rounding, which is no smaller for values near zero."""
    if tolerance.rtol is not None or [scalar.kind for scalar in element.scalars] != ["f"]:
        return tolerance
    values = _as(expected, element.scalars[0])
    if among is not None:
        values = values[_as(among, np.dtype(f"u{values.itemsize}")) != 0]
    sample = np.abs(values[:: 1 + len(values) // _SLICE_VALUES])
    sample = sample[np.isfinite(sample) & (sample != 0)]
    typical = float(np.median(sample.astype(np.float64))) if len(sample) else 0
    return Tolerance(atol=tolerance.atol + _HALF_ROUNDING * typical)


def _errors(
    got: NDArray[Any], expected: NDArray[Any], element: Element, tolerance: Tolerance
) -> NDArray[Any]:
    """Of values whose bits differ."""
    with np.errstate(all="ignore"):
        ours, theirs = got.astype(np.float64), expected.astype(np.float64)
        distance = np.abs(ours - theirs)
        if got.dtype.kind != "f":
            return np.minimum(distance if element.is_rounded else 1 + np.maximum(distance, 1), MOST_ERROR)
        usual = 1e-2 if got.itemsize == 2 else 1e-3
        rtol = usual if tolerance.rtol is None else tolerance.rtol
        errors = np.fmin(distance / (tolerance.atol + rtol * np.abs(theirs)), MOST_ERROR)
        return np.where((ours == theirs) | (np.isnan(ours) & np.isnan(theirs)), 0, errors)


def _as(data: NDArray[Any], scalar: Layout) -> NDArray[Any]:
    return data[: len(data) - len(data) % scalar.itemsize].view(scalar)


def _scalars(layout: Layout) -> Iterator[Layout]:
    if layout.base.names is None:
        yield layout.base
    for name in layout.base.names or ():
        yield from _scalars(layout.base[name])
