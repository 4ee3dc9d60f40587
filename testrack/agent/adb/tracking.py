"""Which devices an adb server sees, and making it look again."""

import select
import threading
from collections.abc import Iterator
from contextlib import suppress

from testrack.agent.adb.connection import AdbSocket, ask, translated
from testrack.agent.errors import DisconnectedError

ONLINE = "device"
_POLL_S = 0.2


def read_states(listing: str) -> dict[str, str]:
    """adb's word on each serial: `device`, `offline`, `unauthorized`, `no permissions (...)`..."""
    rows = (line.partition("\t") for line in listing.splitlines())
    return {serial: state for serial, _, state in rows if state}


def states(port: int) -> dict[str, str]:
    return read_states(ask(port, "devices"))


def track(port: int, stop: threading.Event) -> Iterator[dict[str, str]]:
    """The states at each change, until `stop`. While the server is down there are none."""
    while not stop.is_set():
        with (
            suppress(DisconnectedError),
            translated(port, "the list of devices"),
            AdbSocket(port) as connection,
        ):
            connection.request(b"host:track-devices")
            while not stop.is_set():
                if connection.wait(select.POLLIN, _POLL_S):
                    yield read_states(connection.read_string_block())
        yield {}
        stop.wait(_POLL_S)


def redial(port: int, address: str) -> str:
    """Connect anew, and give adb's account. After adbd restarts, an old connection stays offline."""
    with suppress(DisconnectedError):  # There may be none.
        ask(port, f"disconnect:{address}")
    return ask(port, f"connect:{address}")


def replug(port: int, serial: str) -> None:
    """Close and open a USB device."""
    with translated(port, serial), AdbSocket(port) as connection:
        connection.request(f"host-serial:{serial}:reconnect".encode())
