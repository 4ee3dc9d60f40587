import heapq
import random

from hypothesis import given, settings
from hypothesis import strategies as st

from testrack.server.scheduling.batching import cut


def makespan(batches, seconds, devices, start_s):
    """Each free device pulls the batch with the longest estimate."""
    free_at = [0.0] * devices
    for batch in sorted(batches, key=lambda batch: -batch.estimate_s):
        heapq.heapreplace(free_at, free_at[0] + start_s + sum(seconds[test] for test in batch.tests))
    return max(free_at)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.lists(st.none() | st.floats(0, 1000), max_size=200), st.integers(1, 40), st.floats(0, 5))
def test_every_test_is_in_one_batch_and_keeps_its_order(seconds, devices, startup_s):
    tests = [f"{index:03}" for index in range(len(seconds))]
    history = {test: time for test, time in zip(tests, seconds, strict=True) if time is not None}
    batches = cut(tests, history, devices=devices, startup_s=startup_s)

    assert sorted(test for batch in batches for test in batch.tests) == tests
    assert all(batch.tests and list(batch.tests) == sorted(batch.tests) for batch in batches)
    assert len(batches) >= min(devices, len(tests))


def test_instant_tests_cost_each_device_one_process_start():
    tests = [f"t{index}" for index in range(1000)]
    assert len(cut(tests, dict.fromkeys(tests, 0.0), devices=2, startup_s=0.1)) == 2


def test_with_history_a_heavy_tail_ends_close_to_the_ideal():
    chance = random.Random(1)
    seconds = {f"t{index}": min(0.05 * chance.paretovariate(1.1), 8) for index in range(400)}
    batches = cut(list(seconds), seconds, devices=8, startup_s=0.01)

    assert makespan(batches, seconds, 8, 0.03) < 1.05 * sum(seconds.values()) / 8
