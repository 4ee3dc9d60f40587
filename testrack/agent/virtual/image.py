"""What a virtual device is made of: Android's shell and tools, and one Vulkan driver."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from testrack.agent.programs import drivers, linking, locate
from testrack.agent.programs.drivers import Driver
from testrack.agent.virtual.sandbox import SHELL_ID, mounts

_LIST_TIMEOUT_S = 30
_GPU_NODES = ("dri", "nvidia*", "dxg")
_GPU_DATA = ("/sys", "/usr/share/drirc.d", "/usr/share/libdrm", "/usr/share/glvnd", "/usr/share/nvidia")
_EGL_VENDORS = "__EGL_VENDOR_LIBRARY_FILENAMES"  # Without a display, NVIDIA's driver starts through EGL.


@dataclass(frozen=True, kw_only=True)
class Image:
    """Host paths and settings that the devices of one driver share."""

    driver: str
    path: list[Path]
    environment: dict[str, str]
    mounts: list[str]
    host_environment: dict[str, str]


def host_environment(driver: Driver, folder: Path) -> dict[str, str]:
    """What makes a plain process on this host load Vulkan with `driver` alone, while `folder` lasts."""
    environment = drivers.direct_environment(driver)
    folders = [os.environ.get("LD_LIBRARY_PATH"), environment.pop("LD_LIBRARY_PATH", None)]
    if libraries := os.pathsep.join(filter(None, folders)):
        environment["LD_LIBRARY_PATH"] = libraries
    return environment | _choosing(driver, folder)


def make_tools(folder: Path) -> None:
    """Fill `folder` with the bin/ and etc/ that all devices share."""
    toybox = locate.binary("toybox")
    listing = subprocess.check_output([locate.program("toybox")], text=True, timeout=_LIST_TIMEOUT_S)
    links = dict.fromkeys([*listing.split(), "toybox"], toybox)
    links |= {"sh": locate.binary("mksh"), "vulkaninfo": locate.binary("vulkaninfo")}
    (folder / "bin").mkdir()
    for name, target in links.items():
        (folder / "bin" / name).symlink_to(target)
    (folder / "passwd").write_text(f"shell:x:{SHELL_ID}:{SHELL_ID}::/tmp:/bin/sh\n")
    (folder / "group").write_text(f"shell:x:{SHELL_ID}:\n")


def make_image(driver: Driver, folder: Path, overlay: Path | None) -> Image:
    """The image for `driver`, in a folder that `make_tools` has filled."""
    path = [*([overlay.absolute()] if overlay else []), folder / "bin"]
    libraries = locate.library_folders()
    environment = _choosing(driver, folder)
    files = [locate.binary(name) for name in ("adbd", "mksh", "socat", "toybox", "vulkaninfo")]
    files += [Path(each) for value in environment.values() for each in value.split(os.pathsep)]
    files += [*path, *([driver.library] if driver.library.is_absolute() else [])]
    files.append(locate.cache().resolve() / "conda")  # Its programs find their libraries beside them.
    nodes = []
    if driver.name not in drivers.SOFTWARE:
        libraries += _driver_folders(driver.library)
        files += map(Path, _GPU_DATA)
        nodes = [node for pattern in _GPU_NODES for node in Path("/dev").glob(pattern)]
    environment["LD_LIBRARY_PATH"] = os.pathsep.join(map(str, libraries))
    loader = linking.find(linking.LOADER, libraries)
    return Image(
        driver=driver.name,
        path=path,
        environment=environment,
        host_environment=host_environment(driver, folder),
        mounts=[
            *mounts("--ro-bind-try", [*libraries, *files]),
            *mounts("--dev-bind", nodes),
            *("--ro-bind", str(folder / "bin"), "/bin", "--symlink", "/bin", "/system/bin"),
            *(("--symlink", str(loader), "/system/lib64/libvulkan.so") if loader else ()),
            *("--ro-bind", str(folder / "passwd"), "/etc/passwd"),
            *("--ro-bind", str(folder / "group"), "/etc/group"),
        ],
    )


def _choosing(driver: Driver, folder: Path) -> dict[str, str]:
    """The variables that name the driver's manifests."""
    manifest = folder / f"{driver.name}.json"
    manifest.write_text(driver.manifest())
    # The loader reads VK_DRIVER_FILES since 1.3.207, and before that only the other.
    environment = {"VK_DRIVER_FILES": str(manifest), "VK_ICD_FILENAMES": str(manifest)}
    if driver.name not in drivers.SOFTWARE and (vendors := os.environ.get(_EGL_VENDORS)):
        environment[_EGL_VENDORS] = vendors
    return environment


def _driver_folders(library: Path) -> list[Path]:
    """Where the dynamic linker finds a hardware driver, whose other libraries lie beside it."""
    if library.is_absolute():
        return [library.parent]
    cached = subprocess.check_output(["/sbin/ldconfig", "-p"], text=True, timeout=_LIST_TIMEOUT_S)
    folders = [Path(each) for each in os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)]
    folders += {Path(line.partition(" => ")[2]).parent for line in cached.splitlines()}
    return [folder for folder in folders if folder.is_absolute() and (folder / library).exists()]
