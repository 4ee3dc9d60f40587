"""The devices of this machine: the virtual ones that were asked for, or else the attached ones."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from device_agent.adb import tracking
from device_agent.adb.server import system_server
from device_agent.health.inventory import survey
from device_agent.health.settings import DeviceSettings
from device_agent.virtual.device import BARE_WARNING
from device_agent.virtual.rack import virtual_devices
from device_agent.virtual.request import parse_request
from jobs.devices import Device


@dataclass(frozen=True)
class DeviceChoice:
    virtual: str | None = None
    sandbox: bool = True
    fall_back: bool = True
    """Start one SwiftShader device if none is attached."""
    settings: DeviceSettings = field(default_factory=DeviceSettings)


@dataclass(frozen=True)
class AdbDevices:
    port: int
    names: dict[str, str] | None = None
    """By serial; None takes all of that adb server."""


@contextmanager
def local_devices(choice: DeviceChoice, home: Path, say: Callable[[str], None]) -> Iterator[AdbDevices]:
    request = choice.virtual
    if request is None:
        port = system_server()
        if tracking.states(port) or choice.settings.connect or not choice.fall_back:
            yield AdbDevices(port)
            return
        say("No device is attached; starting one SwiftShader device.")
        request = "swiftshader"
    counts = parse_request(request)
    if not choice.sandbox:
        say(BARE_WARNING)
    with virtual_devices(counts, home, sandbox=choice.sandbox) as rack:
        yield AdbDevices(rack.adb_port, {device.serial: device.name for device in rack.devices})


def look(choice: DeviceChoice, home: Path, say: Callable[[str], None]) -> list[Device]:
    with local_devices(choice, home, say) as found:
        devices = survey(found.port, choice.settings, home / "profiles", names=found.names)
    return [device.offered(allows_pytest=True) for device in devices]
