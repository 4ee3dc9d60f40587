"""The one exchange between a worker and the server: claims, heartbeats and events of all its leases."""

from typing import Literal

from testrack.core.devices import Device
from testrack.core.record import Record
from testrack.core.wire.events import Event
from testrack.core.wire.work import Order, Work

WorkerRole = Literal["agent", "builder"]

PROTOCOL = 2
"""Raise it in each release whose work, events or syncs an earlier release would refuse or misread."""


class Versioned(Record):
    """What is read first of a sync and of its reply, since the rest may have any shape."""

    protocol: int = 1


class Greeting(Versioned):
    """What the syncs of all earlier protocols have in common."""

    role: WorkerRole
    name: str
    devices: tuple[Device, ...] | None = None


class LeaseReport(Record):
    id: int
    holder: str
    """Drawn afresh by each delivery of the task. The first that the server sees owns the lease."""
    sent: int = 0
    """How many events came before these."""
    events: tuple[Event, ...] = ()
    idle: bool = False
    """The holder waits for work."""
    given_up: str | None = None
    """Why its events cannot be delivered. The server then takes the lease back."""


class Sync(Record):
    protocol: int = PROTOCOL
    role: WorkerRole
    name: str
    instance: str = ""
    """Drawn afresh by each process."""
    waited_s: float = 0
    """How long it has been on standby."""
    clock: float
    """The worker's monotonic clock, by which its spans are timed."""
    slots: int
    """How many leases the worker can hold at once; none while it drains."""
    devices: tuple[Device, ...] | None = None
    """None when nothing changed."""
    leases: tuple[LeaseReport, ...] = ()


class LeaseReply(Record):
    order: Order = Order.CONTINUE
    device: str | None = None
    work: Work | None = None
    """Only for an idle holder; none then ends the lease."""
    resend: bool = False
    """The lease is renewed, but the report could not be stored for now."""


class Pace(Record):
    """How long a worker waits between reports of all its leases. An idle holder is reported at once."""

    gather_s: float = 1
    """When there are events."""
    heartbeat_s: float = 1
    """When there are none."""


class SyncReply(Record):
    protocol: int = PROTOCOL
    leases: dict[str, LeaseReply]
    """By holder."""
    pace: Pace
    standby: bool = False
    """Another process has the worker's name, and may be dead."""
    refusal: str | None = None
    """Why the worker must end."""
