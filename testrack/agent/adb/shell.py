"""adb's shell protocol, version 2: a process's streams and exit status, as they happen."""

import select
import struct
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import IntEnum

from testrack.agent.adb.connection import ANSWER_TIMEOUT_S, AdbSocket
from testrack.agent.adb.liveness import Liveness
from testrack.core.clock import awake

_HEADER = struct.Struct("<BI")
_RECEIVE_BYTES = 1 << 16
_LOOK_UP_S = 1


class PacketId(IntEnum):
    STDIN = 0
    STDOUT = 1
    STDERR = 2
    EXIT = 3
    CLOSE_STDIN = 4


@dataclass(frozen=True, slots=True)
class Packet:
    kind: PacketId
    data: bytes

    @property
    def status(self) -> int:
        """Of an `EXIT` packet. Death by signal n arrives as 128 + n."""
        return self.data[0]


class AdbShell:
    """One running script. Leaving it does not end what the script started: adbd hangs up on it alone."""

    def __init__(
        self,
        connection: AdbSocket,
        translated: Callable[[], AbstractContextManager[None]],
        liveness: Liveness,
    ) -> None:
        self._connection = connection
        self._translated = translated
        self._liveness = liveness
        self._received = bytearray()

    def read(self, timeout_s: float) -> Packet | None:
        """The next packet, or None if none came in time. `EXIT` is the last one.

        What is waiting is read even if there is no time left. A frozen device raises `DisconnectedError`.
        """
        deadline = awake() + timeout_s
        while (packet := self._take_packet()) is None:
            with self._translated():
                if not self._connection.wait(select.POLLIN, min(deadline - awake(), _LOOK_UP_S)):
                    self._liveness.check()
                    if awake() >= deadline:
                        return None
                elif not self._receive():
                    raise EOFError("the connection closed before the command's exit status came")
        return packet

    def write(self, data: bytes) -> None:
        if data:
            self._send(PacketId.STDIN, data)

    def close_stdin(self) -> None:
        self._send(PacketId.CLOSE_STDIN, b"")

    def _send(self, kind: PacketId, data: bytes) -> None:
        """Keep receiving meanwhile, as the script may not read on until its output is taken."""
        unsent = memoryview(_HEADER.pack(kind, len(data)) + data)
        with self._translated():
            try:
                while unsent:
                    events = self._connection.wait(select.POLLIN | select.POLLOUT, ANSWER_TIMEOUT_S)
                    if not events:
                        raise TimeoutError(f"it took no input for {ANSWER_TIMEOUT_S} s")
                    if events & select.POLLOUT:
                        unsent = unsent[self._connection.conn.send(unsent) :]
                    elif not self._receive():
                        return
            except ConnectionError:
                return  # The script may simply have ended; `read` will tell.

    def _receive(self) -> bool:
        data = self._connection.conn.recv(_RECEIVE_BYTES)
        self._received += data
        self._liveness.heard()
        return bool(data)

    def _take_packet(self) -> Packet | None:
        if len(self._received) < _HEADER.size:
            return None
        kind, length = _HEADER.unpack_from(self._received)
        end = _HEADER.size + length
        if len(self._received) < end:
            return None
        packet = Packet(PacketId(kind), bytes(self._received[_HEADER.size : end]))
        del self._received[:end]
        return packet
