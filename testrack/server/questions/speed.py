"""The ratio of two builds' measurements, from pairs taken one right after the other.

The ratio is the Hodges-Lehmann estimate over the pairs' log ratios, and the interval comes from Wilcoxon's
signed-rank test. Neither assumes that the noise is normal, and one disturbed pair moves neither much.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, combinations_with_replacement
from statistics import median
from typing import Literal

from testrack.core.job_file.job import LEAST_PAIRS, Suite
from testrack.core.outcomes import Execution
from testrack.messages.answers import SpeedChange, Subject
from testrack.messages.results import Judgement

CONFIDENCE = 0.95
LEAST_CHANGE = 1.03
"""Two copies of one program, in two folders, can differ by less for as long as one cares to measure."""

DURATION, PEAK_MEMORY = OF_ANY_TEST = ("duration_s", "peak_memory_bytes")
_SHORTEST_S = 0.001
"""Frameworks round a shorter test's time to zero."""

Pair = tuple[float | None, float | None]
"""The base's number and the change's."""
Better = Literal["lower", "higher"] | None


def numbers(of: Execution | Judgement) -> dict[str, float]:
    memory = {PEAK_MEMORY: of.gpu_use.peak_memory_bytes} if of.gpu_use else {}
    return {DURATION: max(of.duration_s, _SHORTEST_S), **memory, **of.metrics}


def better(suite: Suite, metric: str) -> Better:
    return suite.declared_metrics.get(metric, "lower" if metric in OF_ANY_TEST else None)


def best(turn: Sequence[Execution], metric: str, better: Better) -> float | None:
    """Other work on a device only ever makes a measurement worse, so the best is the least disturbed."""
    found = [given[metric] for each in turn if not each.hot and metric in (given := numbers(each))]
    return (max if better == "higher" else min)(found, default=None)


def estimate(
    about: Subject, metric: str, pairs: Sequence[Pair], better: Better, confidence: float = CONFIDENCE
) -> SpeedChange:
    logs = [math.log(new / old) for old, new in pairs if old and new and old > 0 and new > 0]
    counted = SpeedChange(**dict(about), metric=metric, pairs=len(logs), left_out=len(pairs) - len(logs))
    if len(logs) < LEAST_PAIRS:
        return counted
    means = sorted(math.exp((one + other) / 2) for one, other in combinations_with_replacement(logs, 2))
    ratio, beyond = median(means), _means_beyond_interval(len(logs), confidence)
    low, high = (means[beyond], means[-1 - beyond]) if beyond >= 0 else (0, math.inf)
    rose, fell = low > 1 and ratio >= LEAST_CHANGE, high < 1 and ratio <= 1 / LEAST_CHANGE
    if not (rose or fell):
        finding = "same"
    elif better is None:
        finding = "changed"
    else:
        improved = fell if better == "lower" else rose
        finding = "better" if improved else "worse"
    return counted.model_copy(update={"ratio": ratio, "interval": (low, high), "finding": finding})


def slowdown(change: SpeedChange | None) -> float:
    """By what factor it is worse; 1 if it is not."""
    return max(change.ratio, 1 / change.ratio) if change and change.ratio and change.finding == "worse" else 1


def exceeds(change: SpeedChange, factor: float) -> bool:
    """The whole interval is worse than the base by more than `factor`."""
    if change.finding != "worse" or not change.interval:
        return False
    low, high = change.interval
    return max(low, 1 / high) > factor


@cache
def _means_beyond_interval(pairs: int, confidence: float) -> int:
    """On each side: the critical value of the signed-rank sum, or -1 if the pairs are too few."""
    ways = [1]  # For each sum, how many subsets of the ranks so far have it.
    for rank in range(1, pairs + 1):
        zeros = [0] * rank
        ways = [without + with_it for without, with_it in zip(ways + zeros, zeros + ways, strict=True)]
    most_in_a_tail = (1 - confidence) / 2 * 2**pairs
    return bisect_right(list(accumulate(ways)), most_in_a_tail) - 1
