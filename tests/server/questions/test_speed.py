import math
import random

import pytest

from testrack.core.outcomes import Execution, Outcome
from testrack.messages.answers import Subject
from testrack.server.questions.speed import best, estimate, exceeds

ABOUT = Subject(suite="bench", test="bench", gpu="SwiftShader", driver="swiftshader")


def compared(pairs, better="lower"):
    return estimate(ABOUT, "ms", pairs, better)


def test_the_interval_holds_the_true_ratio_nineteen_times_in_twenty_in_skewed_noise():
    draw = random.Random(1).expovariate
    found = [compared([(1 + draw(10), 1.1 * (1 + draw(10))) for _ in range(12)]) for _ in range(1000)]
    assert 940 <= sum(low <= 1.1 <= high for low, high in (each.interval for each in found)) <= 975


def test_a_turn_counts_its_best_execution_that_was_not_hot():
    turn = [Execution(outcome=Outcome.PASSED, metrics={"ms": ms}, hot=ms in (1, 4)) for ms in (1, 2, 3, 4)]
    assert (best(turn, "ms", "lower"), best(turn, "ms", "higher")) == (2, 3)
    assert best(turn[:1], "ms", "lower") is None


def test_one_disturbed_pair_does_not_hide_a_slowdown():
    change = compared([(100, 110)] * 11 + [(900, 110)])
    assert change.finding == "worse"
    assert change.interval == pytest.approx((1.1, 1.1))


@pytest.mark.parametrize(
    ("new", "better", "finding"),
    [
        (110, "higher", "better"),
        (90, "higher", "worse"),
        (90, "lower", "better"),
        (110, None, "changed"),
        (101, "lower", "same"),
    ],
)
def test_a_finding_follows_the_direction_and_ignores_tiny_changes(new, better, finding):
    assert compared([(100, new)] * 6, better).finding == finding


def test_pairs_without_two_positive_numbers_are_left_out():
    change = compared([(100, 200)] * 5 + [(None, 200), (100, None), (0, 200), (100, -1)])
    assert (change.pairs, change.left_out, change.ratio, change.finding) == (5, 4, None, "unknown")


@pytest.mark.parametrize(("sign", "better"), [(1, "lower"), (-1, "higher")])
def test_a_limit_is_exceeded_only_by_the_whole_interval(sign, better):
    change = compared([(1, math.exp(sign * step / 100)) for step in range(8, 14)], better)
    assert exceeds(change, 1.08)
    assert not exceeds(change, 1.09)
