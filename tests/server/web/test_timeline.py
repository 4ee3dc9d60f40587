import pytest

from testrack.server.store.schema.runs import Run
from testrack.server.store.views.browsing import LaneSpan
from testrack.server.web.timeline import draw


def test_slivers_are_joined_but_their_time_and_every_fault_are_kept():
    batches = [LaneSpan("pixel", "test", "ops", 10 + n / 100, 10.005 + n / 100, 1) for n in range(9000)]
    faults = [LaneSpan("pixel", "fault", label, 100, 100, 1) for label in ("unplugged", "rebooted")]
    lanes = draw(Run(id=1, created_at=0, started_at=10), batches + faults, until=100).lanes
    assert len(lanes["pixel"].bars) < 200
    assert lanes["pixel"].totals_s["test"] == pytest.approx(45)
    assert [bar.label for bar in lanes["pixel"].bars[-2:]] == ["unplugged", "rebooted"]
    assert [(bar.x, bar.width) for bar in lanes["Queue"].bars] == [(0, 10)]
