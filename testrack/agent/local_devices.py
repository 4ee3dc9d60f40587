"""The devices of this machine: the virtual ones that were asked for, or else the attached ones."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from testrack.agent.adb import tracking
from testrack.agent.adb.server import find_adb, system_server
from testrack.agent.health.inventory import Source, survey
from testrack.agent.health.settings import DeviceSettings
from testrack.agent.programs.drivers import SOFTWARE
from testrack.agent.virtual.offer import NoSandboxError, default_driver, offered
from testrack.agent.virtual.request import parse_request
from testrack.core.devices import Device

_DIRECT_NOTICE = (
    "Using direct devices instead, as `testrack run --direct` does: "
    "tests run as plain processes on this host, where they can read and change your files."
)


@dataclass(frozen=True, kw_only=True)
class DeviceChoice:
    virtual: str | None = None
    attached: bool = True
    """Without `virtual`, ask adb for its devices."""
    direct: bool = False
    """Virtual devices are plain processes."""
    fall_back: bool = True
    """Start one software device if none is attached."""
    reference: str | None = None
    """If it is a software driver that no device has, start one with it too."""
    settings: DeviceSettings = field(default_factory=DeviceSettings)


@contextmanager
def local_devices(choice: DeviceChoice, home: Path, say: Callable[[str], None]) -> Iterator[Source]:
    if choice.virtual is not None:
        request = parse_request(choice.virtual)
    elif choice.attached and (attached := _attached(choice)):
        yield attached
        return
    else:
        request = {(driver := default_driver(say)): 1}
        if choice.attached:
            say(f"No device is attached; starting one {driver.replace('swiftshader', 'SwiftShader')} device.")
    with ExitStack() as stack:
        try:
            source = stack.enter_context(offered(request, home, say, direct=choice.direct))
        except NoSandboxError as error:
            say(f"{error}\n{_DIRECT_NOTICE}")
            source = stack.enter_context(offered(request, home, say, direct=True))
        yield source


def still_wanted(choice: DeviceChoice, present: Iterable[Device]) -> DeviceChoice | None:
    driver = (choice.reference or "").lower()
    if driver not in SOFTWARE or any(each.facts and each.facts.driver == driver for each in present):
        return None
    return replace(choice, virtual=driver)


def look(choice: DeviceChoice, home: Path, say: Callable[[str], None]) -> list[Device]:
    with local_devices(choice, home, say) as source:
        devices = survey(source, choice.settings, home / "profiles")
    return [device.offered(allows_pytest=True) for device in devices]


def _attached(choice: DeviceChoice) -> Source | None:
    if choice.settings.connect or not choice.fall_back:
        return Source(system_server())
    return Source(port) if find_adb() and tracking.states(port := system_server()) else None
