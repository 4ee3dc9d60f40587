"""Plots of a test's numbers on one GPU."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import NamedTuple

from testrack.reports import wording
from testrack.server.store.views.history import Sighting, Track
from testrack.server.store.views.measures import DURATION, PEAK_MEMORY, Numbers, Quantity

_USUAL_FROM = 10
"""How many earlier results say what is usual."""
_HEADROOM = 3
_UNITS = {
    "s": ((1, " s"), (1e-3, " ms"), (1e-6, " µs")),
    "B": ((1e9, " GB"), (1e6, " MB"), (1e3, " kB"), (1, " bytes")),
    "": ((1e12, " T"), (1e9, " G"), (1e6, " M"), (1, "")),
}


class Point(NamedTuple):
    x: float
    y: float
    """Both run from 0 to 1."""
    value: float
    sighting: Sighting
    is_own: bool
    is_off_scale: bool


class Plot(NamedTuple):
    quantity: Quantity
    low: float
    high: float
    points: list[Point]
    line: list[Point]
    """Those that speak for the branch, or all if none does."""
    updates: list[tuple[float, str]]

    def written(self, value: float) -> str:
        units = _UNITS[self.quantity.unit]
        factor, unit = next((each for each in units if abs(value) >= each[0]), units[-1])
        return wording.number(value / factor) + unit if value else "0"

    @property
    def change(self) -> float | None:
        """The last value over the median of those before it, less one."""
        *before, last = (point.value for point in self.line[-_USUAL_FROM - 1 :])
        return last / usual - 1 if before and (usual := median(before)) > 0 else None


def spread(ids: Sequence[int]) -> dict[int, float]:
    """Places along a plot."""
    return {each: (place + 0.5) / len(ids) for place, each in enumerate(ids)}


def plots(track: Track, numbers: Mapping[int, Numbers], places: Mapping[int, float]) -> dict[Quantity, Plot]:
    """`numbers` and `places` go by result. Only those with a place are drawn."""
    samples: dict[Quantity, list[tuple[Sighting, float]]] = {DURATION: [], PEAK_MEMORY: []}
    for sighting in track.sightings:
        if sighting.id in places:
            for quantity, value in numbers[sighting.id].items():
                samples.setdefault(quantity, []).append((sighting, value))
    updates = [(places[result], label) for result, label in track.updates.items() if result in places]
    own = {sighting.id for sighting in track.own}
    return {key: _plot(key, each, own, places, updates) for key, each in samples.items() if each}


def _plot(
    quantity: Quantity,
    samples: Sequence[tuple[Sighting, float]],
    own: set[int],
    places: Mapping[int, float],
    updates: list[tuple[float, str]],
) -> Plot:
    """The scale includes zero, so that noise does not look like a change.

    A timeout or someone's experiment must not flatten the rest, so it may lie off the scale.
    """
    values = [value for _, value in samples]
    sound = [value for each, value in samples if each.id in own and not each.is_failure and value] or values
    low = max(min(0, *values), min(0, *sound) * _HEADROOM)
    high = min(max(0, *values), max(0, *sound) * _HEADROOM)
    points = []
    for sighting, value in samples:
        drawn = min(max(value, low), high)
        y = (drawn - low) / (high - low or 1)
        points.append(Point(places[sighting.id], y, value, sighting, sighting.id in own, drawn != value))
    return Plot(quantity, low, high, points, [point for point in points if point.is_own] or points, updates)
