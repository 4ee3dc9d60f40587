"""Whether one device can be reached, and the first step of recovery: connecting again."""

import math
from contextlib import suppress

from testrack.agent.adb import tracking
from testrack.agent.adb.link import Link
from testrack.agent.errors import DisconnectedError
from testrack.agent.health.fitness import explain
from testrack.agent.health.settings import DeviceSettings
from testrack.agent.transport import Transport
from testrack.core.clock import awake
from testrack.core.devices import Health, State

_BOOT_S = 300
_IN_TRANSIT = (None, "offline", "connecting", "authorizing")


def is_virtual(serial: str) -> bool:
    """Such a device belongs to this process alone, and its rack keeps it connected."""
    return serial.startswith(("localfilesystem:", "direct:"))


class Presence:
    def __init__(self, link: Transport, settings: DeviceSettings) -> None:
        self._link = link
        self._settings = settings
        self._expected_until: float | None = -math.inf
        """Until when a lost device is expected back. None while it is there."""
        self._replugged = False

    def absence(self) -> Health | None:
        """None if adb has the device online, if need be after connecting again."""
        if not isinstance(self._link, Link):
            return None
        port, serial = self._link.port, self._link.serial
        state, account = tracking.states(port).get(serial), ""
        if state in _IN_TRANSIT and (state or self._is_expected() or serial in self._settings.connect):
            account = self._reconnect()
            state = tracking.states(port).get(serial)
        if state == tracking.ONLINE:
            return None
        if state is None:
            return self._waiting_or(State.GONE, account or "not attached")
        if state in _IN_TRANSIT:
            return self._waiting_or(State.UNUSABLE, explain("offline"))
        return Health(state=State.UNUSABLE, reason=explain(state))

    def lost(self, error: DisconnectedError) -> Health:
        """After a call that got no answer."""
        if error.server_down:
            return self._waiting_or(State.GONE, str(error))
        self._reconnect()
        return self._waiting_or(State.QUARANTINED, str(error))

    def found(self) -> None:
        self._expected_until = None
        self._replugged = False

    def rebooting(self) -> None:
        self._expected_until = awake() + _BOOT_S

    def _is_expected(self) -> bool:
        if self._expected_until is None:
            self._expected_until = awake() + self._settings.reconnect_within
        return awake() < self._expected_until

    def _waiting_or(self, state: State, reason: str) -> Health:
        if self._is_expected():
            return Health(state=State.WAITING, reason=f"reconnecting: {reason}")
        return Health(state=state, reason=reason)

    def _reconnect(self) -> str:
        if not isinstance(self._link, Link) or is_virtual(self._link.serial):
            return ""
        port, serial = self._link.port, self._link.serial
        with suppress(DisconnectedError):
            if ":" in serial:
                return tracking.redial(port, serial)
            if not self._replugged:  # Twice would cut the handshake that the first time began.
                self._replugged = True
                tracking.replug(port, serial)
        return ""
