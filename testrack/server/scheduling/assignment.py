"""Who gets a free device, and who must give one up."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from testrack.server.scheduling.eligibility import Candidate

_AGEING_STEP = 10
_AGEING_PERIOD_S = 600


class Urgency(NamedTuple):
    """Greater goes first: the higher priority, then the work that fewer devices can do."""

    priority: int
    narrowness: int

    @classmethod
    def of(cls, priority: int, breadth: int) -> "Urgency":
        return cls(priority, -breadth)


@dataclass(frozen=True)
class Demand:
    """Batches that wait, and the devices that could run them."""

    run_id: int
    urgency: Urgency
    batches: int
    devices: Sequence[Candidate]
    workdir: str


@dataclass(frozen=True)
class Holding:
    lease_id: int
    run_id: int
    device_id: int
    urgency: Urgency
    yielding: bool


@dataclass(frozen=True)
class Decision:
    grants: list[tuple[Demand, Candidate]]
    yields: list[int]
    """The leases that are to end with their running test."""


def aged(priority: int, waited_s: float) -> int:
    return priority + _AGEING_STEP * int(max(waited_s, 0) // _AGEING_PERIOD_S)


def decide(demands: Sequence[Demand], holdings: Sequence[Holding]) -> Decision:
    """The most urgent demand first takes the free devices that others want least, then held ones."""
    wanted_by = Counter(device.id for demand in demands for device in demand.devices if device.free)
    held = {holding.device_id: holding for holding in holdings}
    taken: set[int] = set()
    decision = Decision([], [])
    for demand in _in_line(demands):
        untaken = [device for device in demand.devices if device.id not in taken]
        free = [device for device in untaken if device.free]
        free.sort(key=lambda device: (wanted_by[device.id], demand.workdir not in device.workdirs, device.id))
        del free[demand.batches :]
        others = [held[device.id] for device in untaken if device.id in held]
        victims = [holding for holding in others if _outranks(demand, holding)]
        victims.sort(key=lambda holding: (not holding.yielding, holding.urgency))
        del victims[demand.batches - len(free) :]
        taken.update([device.id for device in free], [holding.device_id for holding in victims])
        decision.grants.extend((demand, device) for device in free)
        decision.yields.extend(holding.lease_id for holding in victims if not holding.yielding)
    return decision


def ahead(demands: Sequence[Demand]) -> dict[int, int]:
    """By run, another one that is first in line for a device which both wait for."""
    first_for: dict[int, int] = {}
    found: dict[int, int] = {}
    for demand in _in_line(demands):
        for device in demand.devices:
            if (first := first_for.setdefault(device.id, demand.run_id)) != demand.run_id:
                found.setdefault(demand.run_id, first)
    return found


def _in_line(demands: Sequence[Demand]) -> list[Demand]:
    return sorted(demands, key=lambda demand: (demand.urgency, -demand.run_id), reverse=True)


def _outranks(demand: Demand, holding: Holding) -> bool:
    return demand.run_id != holding.run_id and demand.urgency > holding.urgency
