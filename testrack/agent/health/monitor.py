"""One device's thread, and lending the device. Either the thread or one holder touches it, never both."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from testrack.agent.errors import DisconnectedError
from testrack.agent.health import recovery
from testrack.agent.health.checkup import Checkup
from testrack.agent.health.held import HeldDevice
from testrack.core.devices import Device, Facts, Health, State
from testrack.core.errors import TestrackError

_HANDOVER_TIMEOUT_S = 15
_WAITING_POLL_S = 1
_MIN_PAUSE_S = 0.1


class UnavailableError(TestrackError):
    """The device is not ready, or someone else holds it."""


class Monitor(threading.Thread):
    def __init__(self, checkup: Checkup, on_change: Callable[[], None], stop: threading.Event) -> None:
        super().__init__(name=f"monitor of {checkup.name}", daemon=True)
        self.device = Device(name=checkup.name, health=Health(state=State.WAITING, reason="being probed"))
        self.examined = threading.Event()
        self.wake = threading.Event()
        self._checkup = checkup
        self._on_change = on_change
        self._stopping = stop
        self._turn = threading.Lock()
        self._swept = False

    def run(self) -> None:
        try:
            while self._look():
                self.examined.set()
                waiting = self.device.health.state is State.WAITING
                pause_s = self._checkup.settings.check_every
                self.wake.wait(min(pause_s, _WAITING_POLL_S) if waiting else pause_s)
                # Reconnecting changes adb's list, which wakes this thread again.
                self._stopping.wait(_MIN_PAUSE_S)
        finally:
            self.examined.set()
            self._checkup.release()

    @contextmanager
    def hold(self) -> Iterator[HeldDevice]:
        self._ready_facts()
        if not self._turn.acquire(timeout=_HANDOVER_TIMEOUT_S):
            raise UnavailableError(f"{self.device.name} is still held after {_HANDOVER_TIMEOUT_S} s")
        try:
            held = HeldDevice(self._checkup, self._ready_facts(), self._publish)
            if not self._swept:
                self._sweep(held)
            yield held
        finally:
            self._turn.release()
            if self.device.health.state is not State.READY:
                self.wake.set()

    def _look(self) -> bool:
        with self._turn:
            self.wake.clear()
            if self._stopping.is_set():
                return False
            self._publish(self._checkup.examine())
            return True

    def _sweep(self, held: HeldDevice) -> None:
        try:
            recovery.sweep(held.link)
        except DisconnectedError as error:
            held.fault(str(error))
            raise UnavailableError(f"{self.device.name} is not ready: {error}") from error
        self._swept = True

    def _ready_facts(self) -> Facts:
        device = self.device
        if device.health.state is not State.READY or device.facts is None:
            raise UnavailableError(f"{device.name} is {device.health.state}: {device.health.reason}")
        return device.facts

    def _publish(self, health: Health) -> None:
        device = Device(name=self._checkup.name, facts=self._checkup.facts, health=health)
        if device != self.device:
            self.device = device
            self._on_change()
