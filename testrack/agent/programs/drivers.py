"""The Vulkan drivers on this host, known by their ICD manifests."""

import json
import mmap
import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from testrack.agent.programs import folders, linking, locate, obstacles
from testrack.agent.programs.catalog import DRIVERS, SWIFTSHADER_VARIABLE
from testrack.core.errors import InputError, ToolError

SOFTWARE = tuple(DRIVERS)
SYSTEM = Path("/")
MANIFEST_FOLDERS = (
    *("etc/vulkan/icd.d", "usr/local/share/vulkan/icd.d", "usr/share/vulkan/icd.d"),
    *("usr/lib/chromium", "usr/lib/chromium-browser", "usr/lib64/chromium", "usr/lib64/chromium-browser"),
    *("opt/google/chrome", "opt/google/chrome-beta", "opt/google/chrome-unstable"),
    "snap/chromium/current/usr/lib/chromium-browser",
)

_NAMES = {"lvp": "lavapipe", "radeon": "radv", "freedreno": "turnip"}
_SWIFTSHADER_LIBRARY = "libvk_swiftshader.so"
_SWIFTSHADER_API_VERSION = "1.0.5"  # As in the manifest that comes with it.
_SWIFTSHADER_GPU = b"SwiftShader Device"


@dataclass(frozen=True, kw_only=True)
class Driver:
    name: str
    library: Path  # Absolute, or a bare name for the dynamic linker to find.
    api_version: str

    def manifest(self) -> str:
        icd = {"library_path": str(self.library), "api_version": self.api_version}
        return json.dumps({"file_format_version": "1.0.0", "ICD": icd})

    def file(self) -> Path | None:
        """The library, wherever the user's own programs would find it."""
        if self.library.is_absolute():
            return self.library if self.library.is_file() else None
        own = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
        return linking.find(str(self.library), [Path(each).absolute() for each in own if each])


def read_all(places: Sequence[Path], moved_to: Sequence[Path] = ()) -> dict[str, Driver]:
    """The drivers that these manifests, and folders of them, describe. The first of a name counts.

    `moved_to` are the library folders of a package that is not where its manifest says.
    """
    found: dict[str, Driver] = {}
    for place in places:
        for manifest in sorted(place.glob("*_icd*.json")) if os.path.isdir(place) else [place]:  # noqa: PTH112
            if (described := _read(manifest, moved_to)) and (named := _confirmed(described)):
                found.setdefault(named.name, named)
    return found


def pinned() -> list[Path]:
    """The manifests that the user's environment names for the Vulkan loader."""
    named = os.pathsep.join(os.environ.get(each, "") for each in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"))
    return [Path(each).absolute() for each in dict.fromkeys(named.split(os.pathsep)) if each]


def available() -> dict[str, Driver]:
    """Every driver that has a manifest on this host, by name."""
    return read_all([*pinned(), *(SYSTEM / each for each in MANIFEST_FOLDERS), folders.manifests()])


def find(name: str) -> Driver | None:
    """What `driver` gives, or None."""
    if name == "swiftshader" and (place := os.environ.get(SWIFTSHADER_VARIABLE, "").strip()):
        return _swiftshader_at(Path(place).expanduser().absolute())
    return available().get(name)


def driver(name: str) -> Driver:
    if found := find(name):
        return found
    if name in SOFTWARE:
        raise ToolError(obstacles.explain([name]))
    choices = ", ".join(sorted({*SOFTWARE, *available()}))
    raise InputError(
        f'This host has no Vulkan driver "{name}". Choose from {choices}, '
        "or name the driver's ICD file in VK_DRIVER_FILES."
    )


def direct_environment(driver: Driver) -> dict[str, str]:
    """What a plain process needs to load Vulkan with `driver`, beyond the variables that name its manifest.

    The folders in LD_LIBRARY_PATH hold only libraries that the host lacks. They go after the user's own.
    """
    fetched = [folder for folder in locate.library_folders() if os.access(folder, os.R_OK)]
    needed: list[Path] = []
    if driver.library.is_relative_to(folders.root().resolve()):
        needed += linking.libraries(driver.library, fetched).values()
    if any((folder / linking.LOADER).exists() for folder in fetched) and not linking.find(linking.LOADER):
        needed += filter(None, [linking.find(linking.LOADER, fetched)])
    used = [folder for folder in fetched if any(library.parent == folder for library in needed)]
    return {"LD_LIBRARY_PATH": os.pathsep.join(map(str, used))} if used else {}


def _swiftshader_at(place: Path) -> Driver:
    file = place / _SWIFTSHADER_LIBRARY if os.path.isdir(place) else place  # noqa: PTH112
    if file.suffix.lower() == ".json":
        described = _read(file)
    else:
        described = Driver(name="", library=file.resolve(), api_version=_SWIFTSHADER_API_VERSION)
    if described and (found := _confirmed(replace(described, name="swiftshader"))):
        return found
    raise InputError(
        f"{SWIFTSHADER_VARIABLE} is {place}, which is not SwiftShader. "
        f"Set it to {_SWIFTSHADER_LIBRARY}, its folder or its ICD file, or unset it."
    )


def _confirmed(driver: Driver) -> Driver | None:
    """None if its library is gone, or only pretends to be SwiftShader."""
    try:
        if "swiftshader" not in f"{driver.name} {driver.library.name}".lower():
            return driver if not driver.library.is_absolute() or driver.library.exists() else None
        if not (file := driver.file()):
            return None
        with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
            is_genuine = content.find(_SWIFTSHADER_GPU) >= 0
    except (OSError, ValueError):  # An empty file cannot be mapped.
        return None
    return replace(driver, name="swiftshader", library=file) if is_genuine else None


def _read(manifest: Path, moved_to: Sequence[Path] = ()) -> Driver | None:
    """As the Vulkan loader does, pass over a manifest that is unreadable or for another architecture."""
    stem, _, architecture = manifest.stem.partition(".")
    if architecture not in ("", platform.machine()):
        return None
    try:
        icd: dict[str, Any] = json.loads(manifest.read_bytes())["ICD"]
        path, api_version = icd["library_path"], icd["api_version"]
        library = (manifest.parent / path).resolve() if "/" in path else Path(path)
    except (OSError, ValueError, LookupError, TypeError):
        return None
    if moved_to:
        candidates = [folder.resolve() / library.name for folder in (manifest.parent, *moved_to)]
        library = next(filter(Path.exists, candidates), candidates[0])
    name = stem.lower().removesuffix("_icd")
    return Driver(name=_NAMES.get(name, name), library=library, api_version=api_version)
