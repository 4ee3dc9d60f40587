"""The Vulkan drivers on this host, known by their ICD manifests."""

import json
import os
import platform
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from device_agent.programs import locate
from jobs.errors import InputError, ToolError

SOFTWARE = ("swiftshader", "lavapipe")
MANIFEST_FOLDERS = ("usr/share/vulkan/icd.d", "usr/lib/chromium", "opt/google/chrome")

_LOCAL_MANIFEST_FOLDERS = ("etc/vulkan/icd.d", "usr/local/share/vulkan/icd.d")
_NAMES = {"vk_swiftshader": "swiftshader", "lvp": "lavapipe", "radeon": "radv", "freedreno": "turnip"}


@dataclass(frozen=True, kw_only=True)
class Driver:
    name: str
    library: Path  # Absolute, or a bare name for the dynamic linker to find.
    api_version: str

    def manifest(self) -> str:
        icd = {"library_path": str(self.library), "api_version": self.api_version}
        return json.dumps({"file_format_version": "1.0.0", "ICD": icd})


def unpacked_manifests() -> Path:
    """The folder that gets an unpacked driver's manifest, once its libraries are all whole."""
    return locate.cache() / "icd.d"


def read_all(places: list[Path]) -> dict[str, Driver]:
    """The drivers that these manifests, and folders of them, describe. The first of a name counts."""
    found: dict[str, Driver] = {}
    for place in places:
        for manifest in sorted(place.glob("*_icd*.json")) if place.is_dir() else [place]:
            if driver := _read(manifest):
                found.setdefault(driver.name, driver)
    return found


def available() -> dict[str, Driver]:
    """Every driver that a virtual device can have, by name."""
    named = os.environ.get("VK_DRIVER_FILES") or os.environ.get("VK_ICD_FILENAMES", "")
    places = [Path(each).absolute() for each in named.split(os.pathsep) if each]
    places += [Path("/", each) for each in (*_LOCAL_MANIFEST_FOLDERS, *MANIFEST_FOLDERS)]
    drivers = read_all([*places, unpacked_manifests()])
    return {
        name: each
        for name, each in drivers.items()
        if not each.library.is_absolute() or each.library.exists()
    }


def driver(name: str) -> Driver:
    drivers = available()
    if name in drivers:
        return drivers[name]
    if name in SOFTWARE:
        raise ToolError(f"The {name} driver is missing; run `testrack setup` to get it.")
    raise InputError(
        f'This host has no Vulkan driver "{name}". Choose from {", ".join(sorted({*SOFTWARE, *drivers}))}, '
        "or name the driver's ICD file in VK_DRIVER_FILES."
    )


def direct_environment(driver: Driver) -> dict[str, str]:
    """What a plain process needs to load Vulkan with `driver`, beyond the variables that name its manifest.

    The folders in LD_LIBRARY_PATH go after the user's own.
    """
    folders = [each for each in locate.library_folders() if any(each.glob("libvulkan*.so*"))]
    return {"LD_LIBRARY_PATH": os.pathsep.join(map(str, folders))} if folders else {}


def _read(manifest: Path) -> Driver | None:
    """As the Vulkan loader does, pass over a manifest that is unreadable or for another architecture."""
    stem, _, architecture = manifest.stem.partition(".")
    if architecture not in ("", platform.machine()):
        return None
    try:
        icd: dict[str, Any] = json.loads(manifest.read_bytes())["ICD"]
        library, api_version = icd["library_path"], icd["api_version"]
    except (OSError, ValueError, LookupError, TypeError):
        return None
    name = stem.lower().removesuffix("_icd")
    return Driver(
        name=_NAMES.get(name, name),
        library=(manifest.parent / library).resolve() if "/" in library else Path(library),
        api_version=api_version,
    )
