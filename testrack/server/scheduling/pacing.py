"""How often workers report when none of their devices waits for work, and how often they are answered."""

from testrack.core.wire.sync import Pace

_ROUTINE_SYNCS_PER_S = 12
"""Of the whole farm. In a large one workers wait longer, which keeps the server free for idle devices."""
_SHORTEST_GATHER_S = 0.25
_SHORTEST_HEARTBEAT_S = 1
_LONGEST_S = 4
"""An order to yield or stop comes only with a reply, so it can wait this long."""
_HEARTBEATS_PER_LEASE = 4
_SMALL_FARM_WORKERS = 10
_SPACING_PER_WORKER_S = 0.004
_WIDEST_SPACING_S = 0.15


def pace(workers: int, lease_s: float) -> Pace:
    turn_s = workers / _ROUTINE_SYNCS_PER_S
    longest_s = min(_LONGEST_S, lease_s / _HEARTBEATS_PER_LEASE)
    return Pace(
        gather_s=min(max(turn_s, _SHORTEST_GATHER_S), longest_s),
        heartbeat_s=min(max(turn_s, _SHORTEST_HEARTBEAT_S), longest_s),
    )


def spacing_s(workers: int) -> float:
    """Between transactions of syncs. Several cost little more than one, and a device may idle this long."""
    return min(max(workers - _SMALL_FARM_WORKERS, 0) * _SPACING_PER_WORKER_S, _WIDEST_SPACING_S)
