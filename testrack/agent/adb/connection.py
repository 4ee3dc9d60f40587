"""A connection to an adb server on this host. adbutils' errors are translated here, once."""

import select
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from adbutils import AdbConnection, AdbError

from testrack.agent.errors import DisconnectedError
from testrack.core.clock import awake

ANSWER_TIMEOUT_S = 30
_SERVER_TIMEOUT_S = 5
_FAILURES = (AdbError, OSError, EOFError)


class _Socket(socket.socket):
    """Its timeouts are for a peer that makes no progress, and leave out this process's own pauses."""

    patience_s: float = ANSWER_TIMEOUT_S

    def wait(self, events: int, timeout_s: float) -> int:
        poll = select.poll()
        poll.register(self, events)
        deadline = awake() + timeout_s
        while not (ready := poll.poll(max(deadline - awake(), 0) * 1000)) and awake() < deadline:
            continue
        return sum(happened for _, happened in ready)

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        self._await(select.POLLIN)
        return super().recv(size, flags)

    def sendall(self, data: Any, flags: int = 0, /) -> None:
        sent = 0
        while sent < len(data):
            self._await(select.POLLOUT)
            with memoryview(data) as whole, whole[sent:] as rest:
                sent += self.send(rest, flags)

    def _await(self, event: int) -> None:
        if not self.wait(event, self.patience_s):
            raise NoAnswerError(self.patience_s)


class NoAnswerError(OSError):
    def __init__(self, waited_s: float) -> None:
        super().__init__(f"it gave no answer for {waited_s:g} s")


class AdbSocket(AdbConnection):  # type: ignore[misc]
    def __init__(self, port: int, patience_s: float = ANSWER_TIMEOUT_S) -> None:
        self._address, self._patience_s = ("127.0.0.1", port), patience_s
        super().__init__(*self._address)
        self.conn.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _safe_connect(self) -> socket.socket:
        # adbutils would answer a refusal by starting a daemon, on the default port whichever we asked for.
        connected = _Socket(fileno=socket.create_connection(self._address, self._patience_s).detach())
        connected.patience_s = self._patience_s
        connected.settimeout(self._patience_s)
        return connected

    def close(self) -> None:
        # adbutils would sleep for 10 ms, which is longer than most calls take.
        self.conn.close()

    def request(self, service: bytes) -> None:
        self.conn.sendall(b"%04x%s" % (len(service), service))
        self.check_okay()

    def wait(self, events: int, timeout_s: float) -> int:
        """Those of `select.poll`'s events that happened in time."""
        return int(self.conn.wait(events, timeout_s))


def server_answers(port: int) -> bool:
    try:
        with AdbSocket(port, _SERVER_TIMEOUT_S) as connection:
            connection.request(b"host:version")
    except _FAILURES:
        return False
    return True


@contextmanager
def translated(port: int, peer: str, witness: AdbSocket | None = None) -> Iterator[None]:
    """Turn a failure to talk to `peer` into a `DisconnectedError` that says which end is gone.

    A server may have died although one answers. It then also hung up on `witness`, an idle connection.
    """
    try:
        yield
    except _FAILURES as error:
        if not server_answers(port):
            raise DisconnectedError(f"the adb server on port {port} is down", server_down=True) from error
        if witness and witness.wait(select.POLLIN, 0):
            raise DisconnectedError(f"the adb server on port {port} restarted", server_down=True) from error
        raise DisconnectedError(f"lost {peer}: {error}") from error


def ask(port: int, question: str) -> str:
    """The server's own answer to a request such as `devices` or `connect:ADDRESS`."""
    with translated(port, f"the answer to {question}"), AdbSocket(port) as connection:
        connection.request(f"host:{question}".encode())
        return str(connection.read_string_block())
