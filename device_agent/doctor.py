"""`testrack doctor`: what this host has, what it lacks, and how to get that."""

import os
import shutil
import subprocess
from pathlib import Path

from device_agent.programs import drivers, locate
from device_agent.programs.providing import PROGRAM_PACKAGES
from device_agent.virtual.sandbox import require_sandbox
from jobs.errors import ToolError
from jobs.record import Record

_LINK_TIMEOUT_S = 30
_BUILD_TOOL_PACKAGES = {
    "git": "git",
    "cmake": "cmake",
    "ninja": "ninja-build",
    "glslc": "glslc",
    "c++": "g++",
}


class Check(Record):
    name: str
    ok: bool
    detail: str  # What was found, or how to get it.
    required: bool = True  # False for what only some jobs need.


def checks() -> list[Check]:
    return [
        *map(_program, PROGRAM_PACKAGES),
        *map(_driver, drivers.SOFTWARE),
        _sandbox(),
        *(_build_tool(name, package) for name, package in _BUILD_TOOL_PACKAGES.items()),
        _ndk(),
    ]


def _program(name: str) -> Check:
    try:
        path, binary = locate.program(name), locate.binary(name)
    except ToolError as error:
        return Check(name=name, ok=False, detail=str(error))
    if lacking := _lacking_libraries(binary):
        remedy = f"remove {locate.cache()} and run `testrack setup`"
        return Check(name=name, ok=False, detail=f"{path} lacks {', '.join(lacking)}; {remedy}.")
    return Check(name=name, ok=True, detail=str(path))


def _lacking_libraries(binary: Path) -> list[str]:
    """An unpacked program relies on system libraries that apt does not know it needs, and may remove."""
    environment = {"PATH": os.defpath, "LD_LIBRARY_PATH": os.pathsep.join(map(str, locate.library_folders()))}
    listing = subprocess.run(
        ["ldd", binary], env=environment, capture_output=True, text=True, timeout=_LINK_TIMEOUT_S
    )
    return sorted({line.split()[0] for line in listing.stdout.splitlines() if line.endswith("=> not found")})


def _driver(name: str) -> Check:
    try:
        return Check(name=name, ok=True, detail=str(drivers.driver(name).library))
    except ToolError as error:
        return Check(name=name, ok=False, detail=str(error))


def _sandbox() -> Check:
    try:
        require_sandbox()
    except ToolError as error:
        return Check(name="sandbox", ok=False, detail=str(error))
    return Check(name="sandbox", ok=True, detail="virtual devices can be sandboxed")


def _build_tool(name: str, package: str) -> Check:
    path = shutil.which(name)
    remedy = f"For jobs that build with it: sudo apt-get install {package}"
    return Check(name=name, ok=bool(path), detail=path or remedy, required=False)


def _ndk() -> Check:
    folder = os.environ.get("ANDROID_NDK", "")
    found = Path(folder, "build/cmake/android.toolchain.cmake").exists()
    remedy = "For Android builds: unpack Google's NDK, and set ANDROID_NDK to its folder."
    return Check(name="Android NDK", ok=found, detail=folder if found else remedy, required=False)
