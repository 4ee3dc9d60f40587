"""Virtual devices behind a private adb server, kept online for the length of a run."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from testrack.agent.adb.link import Link
from testrack.agent.virtual.adb_server import AdbServer, adb_server
from testrack.agent.virtual.device import VirtualDevice, booted
from testrack.agent.virtual.sandbox import require_sandbox
from testrack.agent.virtual.service import BOOT_POLL_S, WATCH_POLL_S, Service
from testrack.core.clock import awake
from testrack.core.errors import ToolError
from testrack.core.processes import scratch_folder

_BOOT_TIMEOUT_S = 60


@dataclass(frozen=True, kw_only=True)
class VirtualRack:
    server: AdbServer
    devices: list[VirtualDevice]

    @property
    def adb_port(self) -> int:
        return self.server.port

    @property
    def links(self) -> dict[str, Link]:
        return {each.name: Link(self.adb_port, each.serial, each.driver_environment) for each in self.devices}


@contextmanager
def virtual_devices(
    request: Mapping[str, int], home: Path, *, overlay: Path | None = None
) -> Iterator[VirtualRack]:
    """Yield once all the requested devices are online. `overlay` is a folder put first on their PATH."""
    with (
        scratch_folder() as scratch,
        adb_server(scratch) as server,
        booted(request, home, scratch, sandbox=True, overlay=overlay) as devices,
    ):
        rack = VirtualRack(server=server, devices=devices)
        try:
            _await_boot(rack)
        except ToolError:
            require_sandbox()
            raise
        stop = threading.Event()
        supervisor = threading.Thread(target=_supervise, args=(rack, stop), name="virtual-rack", daemon=True)
        supervisor.start()
        try:
            yield rack
        finally:
            stop.set()
            supervisor.join()


def _services(rack: VirtualRack) -> list[Service]:
    return [rack.server.service, *(device.service for device in rack.devices)]


def _connect(rack: VirtualRack) -> list[VirtualDevice]:
    """Try to connect the devices that are not online, and return those not known to be."""
    offline = rack.devices
    with suppress(OSError):
        online = rack.server.online()
        offline = [device for device in rack.devices if device.serial not in online]
        for device in offline:
            rack.server.reconnect(device.serial)
    return offline


def _await_boot(rack: VirtualRack) -> None:
    deadline = awake() + _BOOT_TIMEOUT_S
    while offline := _connect(rack):
        for service in _services(rack):
            service.require_running()
        if awake() > deadline:
            raise offline[0].service.failure(f"did not come online in {_BOOT_TIMEOUT_S} s")
        time.sleep(BOOT_POLL_S)


def _supervise(rack: VirtualRack, stop: threading.Event) -> None:
    while not stop.wait(WATCH_POLL_S):
        for service in _services(rack):
            service.revive()
        _connect(rack)
