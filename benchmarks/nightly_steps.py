"""The nightly's power on 10% steps in noisy series, and its false alarms.

The numbers are drawn, and the decisions are the product's own. A night moves all the executions of a metric
together, as a warm room does; each has noise of its own, and one in twenty is disturbed by up to half.
"""

import math
import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure
from testrack.messages.answers import Subject
from testrack.server.questions import speed
from testrack.server.questions.nightly import series
from testrack.server.questions.nightly.nights import NIGHTS_REMEMBERED
from testrack.server.questions.nightly.steps import MOST_NIGHTS_TIMED

METRICS = 100
NIGHTS = 1000
PAIRS = 12
STEP = 1.1
NOISES = (0.01, 0.02, 0.03)
_ABOUT = Subject(suite="", test="", gpu="", driver="")


def measure(_: Path) -> Iterator[Figure]:
    for noise in NOISES:
        steady, stepping = _Lab(noise, seed=1), _Lab(noise, seed=2)
        alarms = sum(len(steady.night()) for _ in range(NIGHTS))
        at_once = by_the_next = 0
        trials = NIGHTS // 4
        for trial in range(trials):
            metric = trial % METRICS
            stepping.code[metric] *= STEP
            first, second = (metric in stepping.night() for _ in range(2))
            at_once, by_the_next = at_once + first, by_the_next + (first or second)
        what = f"noise of {noise:.0%} a night, and as much an execution:"
        yield Figure(f"{what} found at once", 100 * at_once / trials, "%", at_least=95)
        yield Figure("  found by the next night", 100 * by_the_next / trials, "%")
        yield Figure(
            f"  false alarms in 100 nights of {METRICS} metrics", 100 * alarms / NIGHTS, "", at_most=1
        )


class _Lab:
    def __init__(self, noise: float, seed: int) -> None:
        self.code = [1.0] * METRICS
        """What each metric truly is at the latest commit."""
        self._noise, self._draw = noise, random.Random(seed)
        self._commits: list[list[float]] = []
        self._history: list[list[float]] = [[] for _ in range(METRICS)]
        for _ in range(NIGHTS_REMEMBERED):
            self.night()

    def night(self) -> list[int]:
        """The metrics in which it reports a step."""
        weather = [math.exp(self._draw.gauss(0, self._noise)) for _ in self.code]
        tonight = [self._execute(true * drift) for true, drift in zip(self.code, weather, strict=True)]
        found = [
            (old and series.suspicion(old, tonight[at], "lower"), at) for at, old in enumerate(self._history)
        ]
        suspects = series.likeliest((suspicion, at) for suspicion, at in found if suspicion)
        timed = list(dict.fromkeys(suspicion.last_usual for suspicion, _ in suspects))[:MOST_NIGHTS_TIMED]
        steps = [
            at
            for suspicion, at in suspects
            if suspicion.last_usual in timed
            and self._is_confirmed(self._commits[suspicion.last_usual][at], self.code[at])
        ]
        for at, old in enumerate(self._history):
            old[:] = [tonight[at], *([] if at in steps else old)][:NIGHTS_REMEMBERED]
        self._commits = [list(self.code), *self._commits][:NIGHTS_REMEMBERED]
        return steps

    def _is_confirmed(self, old: float, new: float) -> bool:
        """One execution to a turn, as a slow test gets."""
        pairs: list[speed.Pair] = []
        for _ in range(series.MOST_ROUNDS):
            pairs += [(self._execute(old), self._execute(new)) for _ in range(PAIRS)]
            if not series.needs_another_round(_ABOUT, pairs):
                break
        return series.confirmed(_ABOUT, "", pairs, "lower") is not None

    def _execute(self, true: float) -> float:
        disturbance = self._draw.uniform(1, 1.5) if self._draw.random() < 0.05 else 1
        return true * disturbance * math.exp(self._draw.gauss(0, self._noise))
