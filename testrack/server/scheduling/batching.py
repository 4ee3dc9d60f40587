"""Cuts tests into batches: most of a device's fair share at once, and the tail in ever smaller pieces."""

import heapq
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from statistics import median
from typing import NamedTuple

_SHARE = 0.7
_START_S = 0.05
"""What starting any process on a device costs, beyond the program's own start-up."""
_TEST_S = 0.0002
_UNKNOWN_TEST_S = 0.25
_LONGEST_BATCH_S = 300
"""So that a device which arrives later still finds work."""
_MOST_TESTS = 5000


class Cut(NamedTuple):
    tests: tuple[str, ...]
    estimate_s: float


def cut(
    tests: Sequence[str],
    history: Mapping[str, float],
    *,
    devices: int,
    startup_s: float,
    together: Iterable[Sequence[str]] = (),
) -> list[Cut]:
    """Every test is in exactly one batch, which keeps the order of `tests`. `together` are not parted."""
    known = [history[test] for test in tests if test in history]
    typical = median(known) if known else _UNKNOWN_TEST_S
    leaders = {test: inseparable[0] for inseparable in together for test in inseparable}
    by_leader: dict[str, list[int]] = {}
    for place, test in enumerate(tests):
        by_leader.setdefault(leaders.get(test, test), []).append(place)
    units = list(by_leader.values())
    costs = [sum(history.get(tests[place], typical) + _TEST_S for place in unit) for unit in units]
    waiting = deque(sorted(range(len(units)), key=lambda index: -costs[index]))
    remaining_s = sum(costs)
    batches = []
    while waiting:
        share_s = remaining_s / devices
        is_tail = devices == 1 or share_s * (1 - _SHARE) < startup_s + _START_S
        budget_s = devices * min(share_s if is_tail else share_s * _SHARE, _LONGEST_BATCH_S)
        for estimate_s, indexes in _deal(waiting, costs, devices, budget_s):
            places = sorted(place for index in indexes for place in units[index])
            batches.append(Cut(tuple(tests[place] for place in places), estimate_s))
            remaining_s -= estimate_s
    return batches


def _deal(
    waiting: deque[int], costs: Sequence[float], hands: int, budget_s: float
) -> list[tuple[float, list[int]]]:
    """Give the longest waiting test to the emptiest hand, until the budget is spent and no hand is empty."""
    heap: list[tuple[float, int, list[int]]] = [(0, hand, []) for hand in range(min(hands, len(waiting)))]
    while waiting and (budget_s > 0 or not heap[0][2]) and len(heap[0][2]) < _MOST_TESTS:
        load_s, hand, indexes = heap[0]
        indexes.append(waiting.popleft())
        budget_s -= costs[indexes[-1]]
        heapq.heapreplace(heap, (load_s + costs[indexes[-1]], hand, indexes))
    return [(load_s, indexes) for load_s, _, indexes in heap]
