"""Ask a device, in one round trip, what it is and how it is doing."""

import re
import time
from collections import defaultdict
from dataclasses import dataclass, field

from testrack.agent.health import parsers
from testrack.agent.transport import Transport
from testrack.core.devices import Facts

_PLACEHOLDER_SERIAL = re.compile(r"^(EMULATOR.*|unknown|0123456789ABCDEF)$")
_ABI_BY_MACHINE = {"aarch64": "arm64-v8a", "armv7l": "armeabi-v7a", "armv8l": "armeabi-v7a", "i686": "x86"}

_VITALS = """
echo @@free; df -k "${TESTRACK_TMP:-/data/local/tmp}"
if command -v getprop >/dev/null; then
  echo @@battery; dumpsys battery
  echo @@thermal; dumpsys thermalservice
  echo @@properties; getprop
fi
"""

# On Linux a driver changes without the OS: its manifest names a library, by path or for the linker to find.
_IDENTITY = r"""
echo @@memory; cat /proc/meminfo
if command -v getprop >/dev/null; then
  echo @@driver; stat -L -c '%n %s %Y' /vendor/lib*/hw/vulkan.*
  echo @@loaders; ls /lib*/ld-*
  exit
fi
echo @@machine; uname -m
echo @@kernel; uname -sr
echo @@cpu; grep -m1 '^model name' /proc/cpuinfo
echo @@model; cat /proc/device-tree/model; echo
echo @@driver; cat /proc/driver/nvidia/version /sys/class/drm/card?/device/device
IFS=:
manifests=${VK_DRIVER_FILES:-$VK_ICD_FILENAMES}
for manifest in ${manifests:-/etc/vulkan/icd.d/*:/usr/share/vulkan/icd.d/*}; do
  library=$(sed -n 's/.*"library_path" *: *"\([^"]*\)".*/\1/p' "$manifest")
  [ "$library" ] || continue
  set -- "$library"
  for folder in "${manifest%/*}" $LD_LIBRARY_PATH /usr/lib /usr/lib64 /usr/lib/*-linux-*; do
    set -- "$@" "$folder/$library"
  done
  echo "$library"; stat -L -c '%s %Y' "$@"
done
"""


@dataclass(frozen=True, slots=True, kw_only=True)
class Vitals:
    booting: bool = False
    battery_percent: int | None = None
    temperature_c: float | None = None
    thermal_status: int = 0
    storage_free_bytes: int | None = None
    taken_at: float = field(default_factory=time.monotonic)


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    facts: Facts
    """Without labels or a profile."""
    vitals: Vitals
    driver_stamp: str
    """Changes when the Vulkan driver does."""
    hardware_serial: str
    """The same over USB and the network. Empty where there is none."""


def probe(link: Transport) -> Report:
    sections = _sections(link, _VITALS + _IDENTITY)
    properties = parsers.read_properties(sections["properties"])
    facts = _android_facts(properties, sections) if properties else _linux_facts(sections)
    return Report(
        facts=facts.model_copy(update={"memory_bytes": parsers.read_memory_bytes(sections["memory"])}),
        vitals=_vitals(sections),
        driver_stamp=sections["driver"] + properties.get("ro.vendor.build.fingerprint", ""),
        hardware_serial=_PLACEHOLDER_SERIAL.sub("", properties.get("ro.serialno", "")),
    )


def probe_vitals(link: Transport) -> Vitals:
    return _vitals(_sections(link, _VITALS))


def _sections(link: Transport, script: str) -> defaultdict[str, str]:
    parts = re.split(r"@@([a-z]+)\n", link.run(script).text)
    return defaultdict(str, zip(parts[1::2], map(str.strip, parts[2::2]), strict=True))


def _vitals(sections: defaultdict[str, str]) -> Vitals:
    properties = parsers.read_properties(sections["properties"])
    battery = parsers.read_battery(sections["battery"])
    thermal = parsers.read_thermal(sections["thermal"])
    temperatures = [each for each in (battery.temperature_c, thermal.temperature_c) if each is not None]
    return Vitals(
        booting=bool(properties) and properties.get("sys.boot_completed") != "1" and not sections["battery"],
        battery_percent=battery.percent,
        temperature_c=max(temperatures, default=None),
        thermal_status=thermal.status or 0,
        storage_free_bytes=parsers.read_free_bytes(sections["free"]),
    )


def _android_facts(properties: dict[str, str], sections: defaultdict[str, str]) -> Facts:
    abis = properties.get("ro.product.cpu.abilist") or properties.get("ro.product.cpu.abi") or "unknown"
    api = properties.get("ro.build.version.sdk", "")
    return Facts(
        platform=f"android-{abis.split(',')[0]}",
        abis=tuple(abis.split(",")),
        linux_loader=bool(sections["loaders"]),
        model=properties.get("ro.product.model", ""),
        soc=properties.get("ro.soc.model") or properties.get("ro.board.platform", ""),
        api=int(api) if api.isdecimal() else 0,
        os_build=properties.get("ro.build.fingerprint", ""),
    )


def _linux_facts(sections: defaultdict[str, str]) -> Facts:
    machine = sections["machine"] or "unknown"
    return Facts(
        platform=f"linux-{machine}",
        abis=(_ABI_BY_MACHINE.get(machine, machine),),
        model=sections["model"].rstrip("\0"),
        soc=sections["cpu"].partition(":")[2].strip(),
        os_build=sections["kernel"],
    )
