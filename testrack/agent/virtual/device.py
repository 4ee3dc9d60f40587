"""One virtual device: a disk, and an adbd that a relay offers on a unix socket."""

import os
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

from testrack.agent.programs import drivers, locate
from testrack.agent.virtual.disks import free_disk
from testrack.agent.virtual.image import Image, make_image, make_tools
from testrack.agent.virtual.sandbox import mounts, sandboxed
from testrack.agent.virtual.service import Service
from testrack.core.home import plainly_named
from testrack.core.processes import tethered

BARE_WARNING = (
    "--no-sandbox: adbd will listen on every network interface and on vsock, without authentication. "
    "Whoever reaches it gets a shell as you, and the tests can read and change all your files."
)
RELAY_BUFFER_BYTES = 256 * 1024

_SOCKET = "adb"
_SANDBOX_PORT = 5555
_TMP = "/data/local/tmp"

# The relay and adbd end together. Socket paths are relative, since they are limited to 107 bytes.
_BOOT = f"""
(cd "$1" && "$2" -b{RELAY_BUFFER_BYTES} UNIX-LISTEN:{_SOCKET},fork,unlink-early \
    TCP4:127.0.0.1:$ADBD_PORT,nodelay,retry=2000,interval=0.005; kill -KILL $$) &
exec "$3"
"""


@dataclass(frozen=True, kw_only=True)
class VirtualDevice:
    name: str
    disk: Path  # What the device sees as /data/local/tmp.
    service: Service  # Killing it cuts the power, until the rack starts it again.
    driver_environment: dict[str, str]

    @property
    def socket(self) -> str:
        """Where adbd answers, relative to the scratch folder."""
        return f"{self.name}/{_SOCKET}"

    @property
    def serial(self) -> str:
        return f"localfilesystem:{self.socket}"


@contextmanager
def booted(
    request: Mapping[str, int], home: Path, scratch: Path, *, sandbox: bool, overlay: Path | None = None
) -> Iterator[list[VirtualDevice]]:
    """Start the requested devices, without waiting for them."""
    chosen = [drivers.driver(name) for name in request]
    make_tools(scratch)
    images = [make_image(driver, scratch, overlay) for driver in chosen]
    home = home if sandbox else plainly_named(home)  # A bare device sees the path.
    with ExitStack() as stack:
        devices = []
        for image in images:
            for _ in range(request[image.driver]):
                disk = stack.enter_context(free_disk(home, image.driver))
                (scratch / disk.name).mkdir()
                launch = partial(_launch, image, disk, scratch / disk.name, sandbox)
                service = stack.enter_context(Service(disk.name, scratch, launch))
                vulkan = image.host_environment
                devices.append(
                    VirtualDevice(name=disk.name, disk=disk, service=service, driver_environment=vulkan)
                )
        yield devices


def _launch(
    image: Image, disk: Path, sockets: Path, sandbox: bool, log: BinaryIO
) -> AbstractContextManager[subprocess.Popen[bytes]]:
    argv: list[str | Path] = ["/bin/sh", "-c", _BOOT, "boot", sockets]
    argv += [locate.binary("socat"), locate.binary("adbd")]
    environment = {
        **image.environment,
        "PATH": os.pathsep.join(map(str, image.path)),
        "ADBD_PORT": str(_SANDBOX_PORT if sandbox else _free_port()),
        "TESTRACK_TMP": _TMP if sandbox else str(disk),
    }
    if not sandbox:
        return tethered(argv, env=environment, cwd=disk, stdout=log, stderr=log)
    arguments = [*image.mounts, *mounts("--bind", [sockets]), "--bind", str(disk), _TMP]
    arguments += ["--hostname", disk.name]
    arguments += [word for variable in environment.items() for word in ("--setenv", *variable)]
    return sandboxed(arguments, argv, stdout=log, stderr=log)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
