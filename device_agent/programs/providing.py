"""Getting what the system lacks, into the user's cache folder."""

import os
import shlex
import shutil
from collections.abc import Callable
from dataclasses import replace

from filelock import FileLock

from device_agent.programs import apt, drivers, locate
from jobs.files import write_whole
from jobs.processes import tethered

PROGRAM_PACKAGES = {
    "adb": "adb",
    "adbd": "adbd",
    "bwrap": "bubblewrap",
    "mksh": "mksh",
    "redis-server": "redis-server",
    "socat": "socat",
    "toybox": "toybox",
    "vulkaninfo": "vulkan-tools",  # It brings the Vulkan loader.
}
_DRIVER_PACKAGES = {"lavapipe": "mesa-vulkan-drivers", "swiftshader": "chromium-common"}
_PACKAGES = PROGRAM_PACKAGES | _DRIVER_PACKAGES
EVERYTHING = tuple(_PACKAGES)

# SwiftShader needs only the C and C++ runtimes; its package's dependencies are the browser's.
_WITHOUT_DEPENDENCIES = {"chromium-common"}


def missing(*names: str) -> list[str]:
    """Those of these programs and drivers that are neither on the system nor unpacked."""
    lacking = {name for name in names if name in PROGRAM_PACKAGES and not locate.find(name)}
    if "adbd" in lacking:
        lacking.add("adb")  # Debian 12's own is too old to connect to a unix socket.
    return sorted(lacking | ((_DRIVER_PACKAGES.keys() & names) - drivers.available().keys()))


def provide(*wanted: str, say: Callable[[str], None]) -> None:
    """Get those that are missing. Nothing outside the cache folder changes, and no service starts."""
    if not missing(*wanted):
        return
    locate.cache().mkdir(parents=True, exist_ok=True)
    with FileLock(locate.cache() / "lock"):
        if names := missing(*wanted):
            say(f"Unpacking {', '.join(names)} from Debian into {locate.cache()}")
            _unpack({_PACKAGES[name] for name in names})
            for name in names:
                if name in PROGRAM_PACKAGES:
                    _publish_program(name)
                else:
                    _publish_driver(name)


def _unpack(packages: set[str]) -> None:
    work = locate.cache() / "downloads"
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    with tethered(["true"], scratch=work):
        alone = packages & _WITHOUT_DEPENDENCIES
        apt.unpack(sorted(packages - alone), sorted(alone), work, locate.unpacked())


def _publish_program(name: str) -> None:
    libraries = shlex.quote(os.pathsep.join(map(str, locate.library_folders())))
    binary = shlex.quote(str(locate.unpacked_binary(name)))
    write_whole(locate.launcher(name), f'#!/bin/sh\nLD_LIBRARY_PATH={libraries} exec {binary} "$@"\n', 0o755)


def _publish_driver(name: str) -> None:
    root = locate.unpacked().resolve()
    driver = drivers.read_all([root / folder for folder in drivers.MANIFEST_FOLDERS])[name]
    if driver.library.is_absolute() and not driver.library.is_relative_to(root):
        driver = replace(driver, library=root / driver.library.relative_to("/"))
    write_whole(drivers.unpacked_manifests() / f"{name}_icd.json", driver.manifest(), 0o644)
