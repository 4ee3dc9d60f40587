"""What a device is and how it is doing. How it is reached is the agent's business."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple, Protocol, Self

from testrack.core.record import Record
from testrack.core.vulkan.drivers import gpu_model
from testrack.core.vulkan.profile import NO_VULKAN, Profile


class Facts(Record):
    """What changes only with an update of the OS or the driver. Like devices have equal facts."""

    platform: str
    """`linux-x86_64`, `android-arm64-v8a`..."""
    abis: tuple[str, ...]
    linux_loader: bool = True
    """It can start programs that are linked against glibc or musl, as a phone cannot."""
    model: str = ""
    soc: str = ""
    api: int | None = None
    os_build: str = ""
    memory_bytes: int = 0
    labels: tuple[str, ...] = ()
    allows_pytest: bool = False
    """Its agent lets jobs run code on the agent's own host."""
    profile: Profile | None = None
    """None where the Vulkan probe gave nothing: capabilities are then unknown."""

    @property
    def lacks_vulkan(self) -> bool:
        """For certain."""
        return self.profile == NO_VULKAN

    @property
    def driver(self) -> str:
        return self.profile.driver if self.profile else "unknown"

    @property
    def gpu(self) -> str:
        return self.profile.gpu if self.profile else "unknown"

    @property
    def gpu_model(self) -> str:
        return gpu_model(self.gpu)

    @property
    def driver_version(self) -> str:
        return self.profile.driver_version if self.profile else ""


class _OnGpu(Protocol):
    @property
    def driver(self) -> str: ...
    @property
    def gpu(self) -> str: ...


class Gpu(NamedTuple):
    """What a result belongs to, beside its test and commit. It outlasts an update of the driver."""

    driver: str
    model: str

    @classmethod
    def of(cls, where: _OnGpu) -> Self:
        return cls(where.driver, gpu_model(where.gpu))

    def __str__(self) -> str:
        return f"{self.model} ({self.driver})"


class State(StrEnum):
    READY = "ready"
    WAITING = "waiting"
    """Expected back by itself: charging, cooling, recovering, or locked by another process."""
    QUARANTINED = "quarantined"
    UNUSABLE = "unusable"
    """Seen by adb, but unauthorized, without permissions, or too old."""
    GONE = "gone"


class Health(Record):
    state: State
    reason: str = ""
    battery_percent: int | None = None
    temperature_c: float | None = None
    storage_free_bytes: int | None = None


class Device(Record):
    name: str
    facts: Facts | None = None
    """None until the device could be probed."""
    health: Health

    def offered(self, *, allows_pytest: bool) -> "Device":
        """As an agent reports it."""
        facts = self.facts and self.facts.model_copy(update={"allows_pytest": allows_pytest})
        return self.model_copy(update={"facts": facts})


def profiles_by_kind(devices: Iterable[Device]) -> dict[str, Profile | None]:
    """Under the name of each kind's first device, whether or not that is in service."""
    kinds: dict[str, tuple[str, Profile | None]] = {}
    for device in devices:
        if device.facts:
            kinds.setdefault(device.facts.digest(), (device.name, device.facts.profile))
    return dict(sorted(kinds.values()))
