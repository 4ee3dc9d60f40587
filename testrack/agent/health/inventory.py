"""The devices of one source, followed as they come and go."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from testrack.agent.adb import tracking
from testrack.agent.adb.link import Link
from testrack.agent.health.checkup import Checkup
from testrack.agent.health.held import HeldDevice
from testrack.agent.health.lock import DeviceLock
from testrack.agent.health.monitor import Monitor, UnavailableError
from testrack.agent.health.profiles import Profiles
from testrack.agent.health.settings import DeviceSettings
from testrack.agent.transport import Transport
from testrack.core.devices import Device

_STOP_TIMEOUT_S = 2


@dataclass(frozen=True)
class Source:
    """Where devices come from."""

    adb_port: int | None
    links: Mapping[str, Transport] | None = None
    """By name. None takes every device of that adb server."""


class Inventory:
    """Follows devices for the length of a `with` block, which starts once those present have been probed.

    `cache` is a folder for Vulkan profiles. `name_of` names by its serial a device that the source does not.
    `on_change` is called from any thread, and must be quick. `read_only` keeps no device from others.
    Without `wait`, the block starts at once.
    """

    def __init__(
        self,
        source: Source,
        settings: DeviceSettings,
        cache: Path,
        *,
        name_of: Callable[[str], str] = str,
        on_change: Callable[[], None] = lambda: None,
        read_only: bool = False,
        wait: bool = True,
    ) -> None:
        self._wait = wait
        self._port, self._links = source.adb_port, source.links
        self._settings = settings
        self._profiles = Profiles(cache, settings)
        self._name_of = name_of
        self._on_change = on_change
        self._read_only = read_only
        self._monitors: dict[str, Monitor] = {}
        """By name. Replaced and never changed, so that any thread can read it."""
        self._stop = threading.Event()
        self._turn = DeviceLock()

    def __enter__(self) -> Self:
        for name, link in (self._links or {}).items():
            self._add(name, link)
        if self._port is not None:
            states = tracking.states(self._port)
            self._notice(self._port, [*states, *self._settings.connect] if self._links is None else [])
            threading.Thread(
                target=self._follow, args=(self._port, states), name="adb-tracker", daemon=True
            ).start()
        if self._wait:
            self.examined()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for monitor in self._monitors.values():
            monitor.wake.set()
        deadline = time.monotonic() + _STOP_TIMEOUT_S
        for monitor in self._monitors.values():
            monitor.join(max(deadline - time.monotonic(), 0))
        self._turn.release()

    def devices(self) -> list[Device]:
        return [monitor.device for _, monitor in sorted(self._monitors.items())]

    def examined(self) -> list[Device]:
        """The devices, once each has been probed."""
        for monitor in self._monitors.values():
            monitor.examined.wait()
        return self.devices()

    def hold(self, name: str) -> AbstractContextManager[HeldDevice]:
        """The sole use of a device, clear of earlier tests' leftovers. Raises `UnavailableError`."""
        if name not in self._monitors:
            raise UnavailableError(f"there is no device named {name}")
        return self._monitors[name].hold()

    def _has_turn(self) -> bool:
        """Two processes that wanted every device, and got half each, would wait for each other."""
        wants_all = self._links is None and not self._read_only
        return not wants_all or self._turn.take(f"all of the adb server on port {self._port}")

    def _follow(self, port: int, before: Mapping[str, str]) -> None:
        for now in tracking.track(port, self._stop):
            self._notice(port, (serial for serial, _ in now.items() ^ before.items()))
            before = now

    def _notice(self, port: int, serials: Iterable[str]) -> None:
        names = {link.serial: name for name, link in (self._links or {}).items()}
        for serial in serials:
            name = self._name_of(serial) if self._links is None else names.get(serial)
            if name in self._monitors:
                self._monitors[name].wake.set()
            elif name is not None:
                self._add(name, Link(port, serial))

    def _add(self, name: str, link: Transport) -> None:
        checkup = Checkup(
            name, link, self._settings, self._profiles, read_only=self._read_only, has_turn=self._has_turn
        )
        monitor = Monitor(checkup, self._on_change, self._stop)
        monitor.start()
        self._monitors = {**self._monitors, name: monitor}


def survey(source: Source, settings: DeviceSettings, cache: Path) -> list[Device]:
    """One look at the devices, which disturbs no run that is using them."""
    with Inventory(source, settings, cache, read_only=True) as inventory:
        return inventory.devices()
