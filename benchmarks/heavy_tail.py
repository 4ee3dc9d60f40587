"""400 sleeping cases with a heavy tail, 80 s in all, on 8 virtual devices, beside gtest's static shards."""

import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.figures import Figure, seconds
from benchmarks.sleeping_cases import passed, push_by_hand, run_by_hand, write_job
from testrack.agent.virtual.rack import virtual_devices
from tests.end_to_end.desk import Desk

CASES = 400
TOTAL_S = 80
DEVICES = 8
SEED = 2
"""With it, the slowest static shard holds 1.37 times the mean."""


def measure(scratch: Path) -> Iterator[Figure]:
    desk, sleeps_s, ideal_s = Desk(scratch), _sleeps_s(), TOTAL_S / DEVICES
    write_job(desk, sleeps_s)
    static_s = _static_shards_s(desk, scratch)
    testing_s = []

    def run() -> None:
        testing_s.append(passed(desk.run(virtual=f"swiftshader={DEVICES}"), CASES)["timings"]["test_s"])

    _, whole_s = seconds(run), seconds(run)
    first_s, second_s = testing_s
    yield Figure("total time over devices", ideal_s, "s")
    yield Figure("gtest's static shards", static_s, "s")
    yield Figure("test_s without history", first_s, "s")
    yield Figure("test_s with history", second_s, "s")
    yield Figure("with history, over total time over devices", second_s / ideal_s, "times", at_most=1.10)
    yield Figure("the whole command with history, over that", whole_s / ideal_s, "times", at_most=1.25)
    yield Figure("without history, behind static shards", first_s - static_s, "s", at_most=max(sleeps_s))


def _sleeps_s() -> list[float]:
    draw = random.Random(SEED)
    weights = [draw.lognormvariate(0, 1.3) for _ in range(CASES)]
    return [weight * TOTAL_S / sum(weights) for weight in weights]


def _static_shards_s(desk: Desk, home: Path) -> float:
    with virtual_devices({"swiftshader": DEVICES}, home) as rack, ThreadPoolExecutor(DEVICES) as pool:
        for device in rack.devices:
            push_by_hand(desk, rack.adb_port, device.serial)

        def run_shard(index: int) -> None:
            shard = f"GTEST_TOTAL_SHARDS={DEVICES} GTEST_SHARD_INDEX={index}"
            run_by_hand(rack.adb_port, rack.devices[index].serial, shard)

        return seconds(lambda: list(pool.map(run_shard, range(DEVICES))))
