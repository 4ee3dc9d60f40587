"""Whether tonight's number may be a step away from those of the nights before, and whether it is one.

Nights differ by more than their commits, so a series only raises a suspicion, and does so readily. Timing
the two commits by turns decides, and has to say the same twice.
"""

import heapq
import math
from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple, TypeVar

from orchestrator.inquiries import speed
from orchestrator.messages.answers import SpeedChange, Subject

MOST_SUSPECTS = 25
_LEAST_STEP = math.log(speed.LEAST_CHANGE)
_LEAST_NOISE = 0.01
_SUSPECT_SCORE = 1.0
_PLAIN_SCORE, _PLAIN_STEP = 6, math.log(1.25)
_MAD_TO_SIGMA = 1.4826

T = TypeVar("T")


class Suspicion(NamedTuple):
    score: float
    """The step over the noise."""
    usual: float
    last_usual: int
    """The index of the latest night that was clearly before the step."""
    is_plain: bool
    """No noise explains it."""


def suspicion(newest_first: Sequence[float], tonight: float) -> Suspicion | None:
    """All the numbers are positive."""
    logs = [math.log(value) for value in newest_first]
    level = median(logs)
    step = math.log(tonight) - level
    noise = max(_LEAST_NOISE, _MAD_TO_SIGMA * median(abs(each - level) for each in logs))
    score = abs(step) / noise
    if abs(step) < _LEAST_STEP or score < _SUSPECT_SCORE:
        return None
    # A step that the noise hid last night must not be timed against last night's commit.
    last_usual = next(index for index, each in enumerate(logs) if (each - level) / step < 1 / 4)
    return Suspicion(score, math.exp(level), last_usual, score > _PLAIN_SCORE and abs(step) > _PLAIN_STEP)


def likeliest(found: Iterable[tuple[Suspicion, T]]) -> list[tuple[Suspicion, T]]:
    return heapq.nlargest(MOST_SUSPECTS, found, key=lambda pair: pair[0].score)


def has_moved(change: SpeedChange) -> bool:
    return change.finding not in ("same", "unknown")


def confirmed(
    about: Subject, metric: str, rounds: Sequence[Sequence[speed.Pair]], better: speed.Better
) -> SpeedChange | None:
    """The estimate from all the pairs, if each round found a step in one direction."""
    each = [speed.estimate(about, metric, pairs, better) for pairs in rounds]
    if not all(map(has_moved, each)) or len({(change.ratio or 1) > 1 for change in each}) > 1:
        return None
    return speed.estimate(about, metric, [pair for pairs in rounds for pair in pairs], better)


def is_reproduced(usual: float, pairs: Sequence[speed.Pair]) -> bool:
    """Both commits are now far from the usual number."""
    sides = [[value for value in side if value and value > 0] for side in zip(*pairs, strict=True)]
    return bool(sides) and all(side and abs(math.log(median(side) / usual)) > _PLAIN_STEP for side in sides)
