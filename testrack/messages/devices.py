"""A device of the farm, as the API gives it."""

from testrack.core.devices import Device
from testrack.core.record import RequestBody


class FarmDevice(Device):
    agent: str
    run: int | None = None
    """The run that holds it."""
    drained: str | None = None
    """Why it is kept from runs, and for whom."""


class Drain(RequestBody):
    reason: str
