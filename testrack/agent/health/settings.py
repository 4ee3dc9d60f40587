"""How an agent treats its devices: a section of the farm's settings."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from testrack.core.job_file.mapping import YamlMapping, quoted, refuse
from testrack.core.job_file.values import Duration, Many, Size, Text, Word

_ADBD_PORT = 5555


def _as_serial(address: str) -> str:
    """The name under which adb will list the device."""
    match = re.fullmatch(r"([\w.-]+|\[[\w:.%]+\])(?::([0-9]{1,5}))?", address)
    port = int(match[2] or _ADBD_PORT) if match else 0
    if not (match and 0 < port < 1 << 16):
        refuse(f"{quoted(address)} is not an address; write HOST or HOST:PORT, as for `adb connect`")
    return f"{match[1]}:{port}"


class DeviceOverride(YamlMapping):
    labels: Many[Word] = ()
    profile: Path | None = None
    """A saved Vulkan report, used in place of the probe."""


class DeviceSettings(YamlMapping):
    connect: Many[Annotated[Word, AfterValidator(_as_serial)]] = ()
    """Addresses to keep connected."""
    overrides: dict[Word, DeviceOverride] = {}
    """By the device's name, which for a physical one is its serial."""
    min_battery_percent: int = Field(default=20, ge=0, le=100)
    max_temperature_c: float = Field(default=45, gt=0)
    max_wait: Duration = 1800
    """For charge or cooling, before quarantine."""
    reconnect_within: Duration = 20
    """How long a lost device is expected back."""
    check_every: Duration = 10
    allow_reboot: bool = False
    storage_limit: Annotated[Size, Field(gt=0)] = 16 << 30
    canary: Text | None = None
    """A shell command that must also succeed on a device before it returns to service."""
