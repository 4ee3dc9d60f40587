"""The adb transport. Each call has its own connection to the adb server."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial

from testrack.agent.adb import sync
from testrack.agent.adb.connection import ANSWER_TIMEOUT_S, AdbSocket, translated
from testrack.agent.adb.liveness import PING_TIMEOUT_S, Liveness
from testrack.agent.adb.program import attached_script, started
from testrack.agent.adb.server import find_adb
from testrack.agent.adb.shell import AdbShell, PacketId
from testrack.agent.errors import CommandError
from testrack.agent.programs import locate
from testrack.agent.transport import (
    MAX_OUTPUT_BYTES,
    ROOT,
    SCRIPT_TIMEOUT_S,
    Completed,
    Launch,
    Running,
    Upload,
)
from testrack.core.clock import awake

MAX_SCRIPT_BYTES = 65_000


@dataclass(frozen=True, eq=False)
class Link:
    port: int
    serial: str
    driver_environment: dict[str, str] = field(default_factory=dict)

    @cached_property
    def root(self) -> str:
        return os.fsdecode(self.run(f"printf %s {ROOT}").stdout)

    def run(self, script: str, *, timeout_s: float = SCRIPT_TIMEOUT_S, stdin: bytes = b"") -> Completed:
        deadline = awake() + timeout_s
        stdout, stderr = bytearray(), bytearray()
        with self.shell(script) as shell, self._translated():
            shell.write(stdin)
            shell.close_stdin()
            while packet := shell.read(deadline - awake()):
                if packet.kind is PacketId.EXIT:
                    return Completed(packet.status, bytes(stdout), bytes(stderr))
                (stdout if packet.kind is PacketId.STDOUT else stderr).extend(packet.data)
                if len(stdout) + len(stderr) > MAX_OUTPUT_BYTES:
                    raise CommandError(f"{script[:80]!r} printed more than {MAX_OUTPUT_BYTES} bytes")
            raise TimeoutError(f"{script[:80]!r} did not end within {timeout_s:g} s")

    def start(self, launch: Launch) -> AbstractContextManager[Running]:
        return started(launch, self.root, self.shell)

    def attach(self, launch: Launch) -> int:
        """By adb's own client, which knows about terminals."""
        adb = [find_adb() or str(locate.program("adb")), "-P", str(self.port), "-s", self.serial]
        terminal = "-t" if os.isatty(0) and os.isatty(1) else "-T"
        status = subprocess.call([*adb, "shell", terminal, attached_script(launch)])
        return 128 - status if status < 0 else status

    @contextmanager
    def shell(self, script: str) -> Iterator[AdbShell]:
        """Start a script, in a shell that leads its own process group."""
        encoded = os.fsencode(script)
        if len(encoded) > MAX_SCRIPT_BYTES:
            raise CommandError(f"a command of {len(encoded)} bytes is past adb's limit of {MAX_SCRIPT_BYTES}")
        with self._translated():
            witness = AdbSocket(self.port)
        # An empty script would ask for an interactive shell.
        with witness, self._open(b"shell,v2,raw:" + (encoded or b":")) as connection:
            yield AdbShell(
                connection, partial(translated, self.port, self.serial, witness), Liveness(self._ping)
            )

    def push(self, uploads: Sequence[Upload]) -> None:
        with self._open(b"sync:") as connection, self._translated():
            sync.push(connection, uploads)

    def pull(self, path: str, limit_bytes: int) -> Iterator[bytes]:
        with self._open(b"sync:") as connection, self._translated():
            yield from sync.pull(connection, path, limit_bytes)

    def _ping(self) -> None:
        """adbd answers this itself, so it starts no process that could disturb a measurement."""
        with self._opened(b"sync:", PING_TIMEOUT_S):
            pass

    def _open(self, service: bytes) -> AbstractContextManager[AdbSocket]:
        with self._translated():
            return self._opened(service, ANSWER_TIMEOUT_S)

    def _opened(self, service: bytes, patience_s: float) -> AbstractContextManager[AdbSocket]:
        with ExitStack() as on_failure:
            connection: AdbSocket = on_failure.enter_context(AdbSocket(self.port, patience_s))
            connection.request(f"host:transport:{self.serial}".encode())
            connection.request(service)
            on_failure.pop_all()
        return connection

    def _translated(self) -> AbstractContextManager[None]:
        return translated(self.port, self.serial)
