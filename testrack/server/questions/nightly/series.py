"""Whether tonight's number may be a step away from those of the nights before, and whether it is one.

Nights differ by more than their commits, so a series only raises a suspicion, and does so readily. Timing
the two commits by turns decides.
"""

import heapq
import math
from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple, TypeVar

from testrack.messages.answers import SpeedChange, Subject
from testrack.server.questions import speed

MOST_SUSPECTS = 25
MOST_ROUNDS = 5
_CONFIDENCE = 0.9999
"""Thousands of suspects are timed in a year, and nearly all are noise."""
_LEAST_STEP = math.log(speed.LEAST_CHANGE)
_LEAST_NOISE = 0.01
_SUSPECT_SCORE = 0.5
_WEIGHT_OF_A_GAIN = 0.5
_PLAIN_SCORE, _PLAIN_STEP = 6, math.log(1.25)
_NIGHTS_HIDDEN = 2
_MAD_TO_SIGMA = 1.4826

T = TypeVar("T")


class Suspicion(NamedTuple):
    score: float
    """The step over the noise. A change for the better counts less."""
    usual: float
    last_usual: int
    """The index of a late night from before the step."""
    is_plain: bool
    """No noise explains it."""


def suspicion(newest_first: Sequence[float], tonight: float, better: speed.Better) -> Suspicion | None:
    """All the numbers are positive."""
    logs = [math.log(value) for value in newest_first]
    level = median(logs)
    step = math.log(tonight) - level
    noise = max(_LEAST_NOISE, _MAD_TO_SIGMA * median(abs(each - level) for each in logs))
    score = abs(step) / noise
    if abs(step) < _LEAST_STEP or score < _SUSPECT_SCORE:
        return None
    if score > _PLAIN_SCORE:
        last_usual = next(index for index, each in enumerate(logs) if (each - level) / step < 1 / 4)
    else:  # The noise may have hidden the step for a night or two.
        last_usual = min(_NIGHTS_HIDDEN, len(logs) - 1)
    weight = _WEIGHT_OF_A_GAIN if better == ("lower" if step < 0 else "higher") else 1
    is_plain = score > _PLAIN_SCORE and abs(step) > _PLAIN_STEP
    return Suspicion(score * weight, math.exp(level), last_usual, is_plain)


def likeliest(found: Iterable[tuple[Suspicion, T]]) -> list[tuple[Suspicion, T]]:
    return heapq.nlargest(MOST_SUSPECTS, found, key=lambda pair: pair[0].score)


def needs_another_round(about: Subject, pairs: Sequence[speed.Pair]) -> bool:
    """They point to a step, and do not prove it yet."""
    change = speed.estimate(about, "", pairs, None, _CONFIDENCE)
    return change.finding == "same" and abs(math.log(change.ratio or 1)) >= _LEAST_STEP


def confirmed(
    about: Subject, metric: str, pairs: Sequence[speed.Pair], better: speed.Better
) -> SpeedChange | None:
    is_step = speed.estimate(about, metric, pairs, better, _CONFIDENCE).finding not in ("same", "unknown")
    return speed.estimate(about, metric, pairs, better) if is_step else None


def is_reproduced(usual: float, pairs: Sequence[speed.Pair]) -> bool:
    """Both commits are now far from the usual number."""
    sides = [[value for value in side if value and value > 0] for side in zip(*pairs, strict=True)]
    return bool(sides) and all(side and abs(math.log(median(side) / usual)) > _PLAIN_STEP for side in sides)
