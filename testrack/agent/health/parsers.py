"""Read what a device's own tools print. What is not there reads as None."""

import math
import re
from dataclasses import dataclass

_GIB = 1 << 30
_PROPERTY = re.compile(r"^\[([^\]\n]+)\]: \[(.*?)\]\r?$(?=\n\[|\s*\Z)", re.MULTILINE | re.DOTALL)
# Types 2 and 3 are the battery and the skin. Others are cores, which always run hot, or even volts.
# The cooling devices that follow have the same fields, but their values are levels of throttling.
_BODY_TEMPERATURE = re.compile(r"\bTemperature\{mValue=(-?\d+(?:\.\d+)?), mType=[23],")


@dataclass(frozen=True, slots=True)
class Battery:
    percent: int | None = None
    temperature_c: float | None = None


@dataclass(frozen=True, slots=True)
class Thermal:
    status: int | None = None
    """From 0, not throttled, to 6, about to shut down."""
    temperature_c: float | None = None


def read_properties(getprop: str) -> dict[str, str]:
    return dict(_PROPERTY.findall(getprop))


def read_battery(dumpsys: str) -> Battery:
    if re.search(r"^\s*present: false", dumpsys, re.MULTILINE):
        return Battery()
    level, scale, tenths = (_number(key, dumpsys) for key in ("level", "scale", "temperature"))
    return Battery(
        percent=None if level is None else level * 100 // (scale or 100),
        temperature_c=None if tenths is None else tenths / 10,
    )


def read_thermal(dumpsys: str) -> Thermal:
    # The cached temperatures, which come first, are stale.
    current = dumpsys.partition("Current temperatures from HAL:")[2]
    hottest = max(map(float, _BODY_TEMPERATURE.findall(current)), default=None)
    return Thermal(_number("Thermal Status", dumpsys), hottest)


def read_free_bytes(df: str) -> int | None:
    """From `df -k PATH`."""
    match = re.search(r"(\d+)\s+\d+%", df)
    return int(match[1]) * 1024 if match else None


def read_memory_bytes(meminfo: str) -> int:
    """Rounded up to whole GiB, as it is sold: the kernel's share differs even between like devices."""
    total_kib = _number("MemTotal", meminfo) or 0
    return math.ceil(total_kib * 1024 / _GIB) * _GIB


def _number(key: str, text: str) -> int | None:
    match = re.search(rf"^\s*{key}:\s*(-?\d+)", text, re.MULTILINE)
    return int(match[1]) if match else None
