"""A pull request's run arrives while a nightly holds every device of a farm."""

import time
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import func, select

from benchmarks.farms import postgres_farm
from benchmarks.figures import Figure
from benchmarks.sleeping_cases import write_job
from testrack.server.store.schema.runs import Span
from tests.end_to_end.desk import eventually
from tests.end_to_end.farm import Farm

NIGHTLY_CASES = 100
SHORT_TEST_S = 1
LONG_TEST_S = 13
HEAD_START_S = 2


def measure(scratch: Path) -> Iterator[Figure]:
    with postgres_farm(scratch) as farm:
        farm.add_agent(virtual="swiftshader=2")
        farm.start()
        wait_s, _ = _first_test_after(farm, SHORT_TEST_S)
        yield Figure(f"submit to its first test, behind tests of {SHORT_TEST_S} s", wait_s, "s", at_most=10)
        wait_s, into_nightly_s = _first_test_after(farm, LONG_TEST_S)
        yield Figure(f"submit to its first test, behind tests of {LONG_TEST_S} s", wait_s, "s")
        yield Figure("of which after the running test's end", into_nightly_s - LONG_TEST_S, "s", at_most=1)


def _first_test_after(farm: Farm, nightly_test_s: float) -> tuple[float, float]:
    """Seconds to the start of the pull request's test: from its submission, and from the nightly's first."""
    write_job(farm.desk, [nightly_test_s] * NIGHTLY_CASES, name=f"nightly-{nightly_test_s}", priority=20)
    nightly = farm.submit()
    eventually(lambda: farm.client.report(nightly).listed)
    time.sleep(HEAD_START_S)
    assert all(device.run == nightly for device in farm.client.devices())
    write_job(farm.desk, [0], name="pr", priority=70)
    report = farm.ended(farm.submit(pr=1))
    assert report.counts == {"passed": 1}, report
    farm.client.cancel(nightly)
    eventually(lambda: not any(device.run for device in farm.client.devices()))
    started = _first_test_at(farm, report.id)
    return started - report.created_at, started - _first_test_at(farm, nightly)


def _first_test_at(farm: Farm, run_id: int) -> float:
    with farm.store.read() as db:
        return db.scalar(select(func.min(Span.started)).filter_by(run_id=run_id, activity="test"))
