"""A private adb server, which knows only the devices that it is told to connect."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from testrack.agent.adb.tracking import ONLINE, read_states
from testrack.agent.programs import locate
from testrack.agent.virtual.service import Service
from testrack.core.processes import tethered

_REPLY_TIMEOUT_S = 2
_HEADER_BYTES = 8  # OKAY or FAIL, and the length of the text.


@dataclass(frozen=True, kw_only=True)
class AdbServer:
    """Its methods raise OSError when the server is dead or too busy to answer."""

    port: int
    service: Service

    def online(self) -> set[str]:
        """The serials of the devices that are ready."""
        states = read_states(self._ask("host:devices"))
        return {serial for serial, state in states.items() if state == ONLINE}

    def reconnect(self, serial: str) -> None:
        # A device whose adbd restarted stays offline until it is disconnected.
        self._ask(f"host:disconnect:{serial}")
        self._ask(f"host:connect:{serial}")

    def _ask(self, request: str) -> str:
        # A dead server's port stays open, so `connection.ask` would wait long, and delay the restart.
        with socket.create_connection(("127.0.0.1", self.port), _REPLY_TIMEOUT_S) as connection:
            connection.sendall(f"{len(request):04x}{request}".encode())
            with connection.makefile("rb") as reply:
                return reply.read()[_HEADER_BYTES:].decode(errors="replace")


@contextmanager
def adb_server(scratch: Path) -> Iterator[AdbServer]:
    """The listening socket stays ours, so no other run can take the port, even while the server restarts."""
    # Virtual devices ask for no key, and adb would spend most of its start making one.
    (scratch / ".android").mkdir()
    (scratch / ".android/adbkey").touch()
    environment = {
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "ADB_MDNS": "0",
        "ADB_EMU": "0",
        "ADB_USB": "0",
    }
    with socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        argv = [str(locate.program("adb")), "-L", f"acceptfd:{listener.fileno()}", "server", "nodaemon"]
        start = partial(tethered, argv, env=environment, cwd=scratch, pass_fds=[listener.fileno()])
        with Service("adb", scratch, lambda log: start(stdout=log, stderr=log)) as service:
            yield AdbServer(port=listener.getsockname()[1], service=service)
