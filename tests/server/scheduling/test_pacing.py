import pytest

from testrack.server.scheduling.pacing import pace


@pytest.mark.parametrize(
    ("workers", "lease_s", "gather_s", "heartbeat_s"),
    [(2, 60, 0.25, 1), (36, 60, 3, 3), (1000, 60, 4, 4), (1000, 2, 0.5, 0.5)],
)
def test_a_larger_farm_reports_less_often_but_well_within_a_lease(workers, lease_s, gather_s, heartbeat_s):
    asked = pace(workers, lease_s)
    assert (asked.gather_s, asked.heartbeat_s) == (gather_s, heartbeat_s)
