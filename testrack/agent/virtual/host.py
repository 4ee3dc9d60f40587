"""`testrack host`: one virtual device on a TCP address, for an agent's `adb connect`."""

import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from testrack.agent.programs import locate
from testrack.agent.programs.providing import provide
from testrack.agent.virtual.device import RELAY_BUFFER_BYTES, booted
from testrack.agent.virtual.offer import provide_vulkan
from testrack.agent.virtual.sandbox import require_sandbox
from testrack.agent.virtual.service import BOOT_POLL_S, WATCH_POLL_S, Service
from testrack.core.errors import InputError, ToolError
from testrack.core.processes import scratch_folder, tethered

# Outside the ports on which an adb server looks for emulators.
DEFAULT_ADDRESS = "127.0.0.1:15555"


def serve_host(
    driver: str, listen: str, home: Path, sandbox: bool = True, say: Callable[[str], None] = print
) -> NoReturn:
    """Offer a device with `driver` at `listen` (HOST:PORT) until interrupted. adb has no authentication."""
    family, host, port = _free_address(listen)
    kind, bind = ("TCP6", f"[{host}]") if family == socket.AF_INET6 else ("TCP4", host)
    driver = driver.strip().lower()
    provide("adbd", "mksh", "socat", "toybox", say=say)
    provide_vulkan([driver], say)
    if sandbox:
        try:
            provide("bwrap", say=say)
            require_sandbox()
        except ToolError as error:
            raise ToolError(f"{error} --no-sandbox runs adbd bare, open to the network.") from None
    with (
        scratch_folder() as scratch,
        booted({driver: 1}, home, scratch, sandbox=sandbox) as (device,),
    ):
        argv = [str(locate.program("socat")), f"-b{RELAY_BUFFER_BYTES}"]
        argv += [f"{kind}-LISTEN:{port},bind={bind},fork,reuseaddr,nodelay,keepalive"]
        argv += [f"UNIX-CONNECT:{device.socket}"]
        with Service("relay", scratch, lambda log: tethered(argv, cwd=scratch, stderr=log)) as relay:
            while not ((scratch / device.socket).exists() and _listening(family, host, port)):
                device.service.require_running()
                relay.require_running()
                time.sleep(BOOT_POLL_S)
            say(f"{device.name} is ready for `adb connect {bind}:{port}`. Whoever reaches it gets its shell.")
            while True:
                time.sleep(WATCH_POLL_S)
                device.service.revive()
                relay.revive()


def _free_address(address: str) -> tuple[socket.AddressFamily, str, int]:
    """Resolve `address`, and try it for the sake of a clear error."""
    host, _, port = address.strip().rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 65536):
        raise InputError(f'"{address}" is no address to listen on; give HOST:PORT, as in {DEFAULT_ADDRESS}.')
    try:
        family, *_, where = socket.getaddrinfo(host.strip("[]"), int(port), type=socket.SOCK_STREAM)[0]
        socket.create_server(where, family=family).close()
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot listen on {address} ({error}); choose another address.") from None
    return family, str(where[0]), int(port)


def _listening(family: socket.AddressFamily, host: str, port: int) -> bool:
    with socket.socket(family) as probe:
        probe.settimeout(WATCH_POLL_S)
        return probe.connect_ex((host, port)) == 0
