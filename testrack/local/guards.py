"""What a command must do about its record that a server need not: give up on it, and pause without it."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from testrack.client import Client
from testrack.core.clock import awake
from testrack.core.wire.client import ServerConnection
from testrack.messages.runs import RunReport
from testrack.server.store.database import Store
from testrack.server.store.failures import DatabaseError

_PATIENCE_S = 2


class LocalClient(Client):
    """Stops following a run whose record keeps failing. A farm would wait for someone to mend it."""

    def __init__(self, connection: ServerConnection, home: Path) -> None:
        super().__init__(connection, home)
        self.failure: DatabaseError | None = None
        self._first_failed_at: float | None = None

    def note_failure(self, error: DatabaseError) -> None:
        self._first_failed_at = self._first_failed_at or awake()
        if awake() - self._first_failed_at >= _PATIENCE_S:
            self.failure = error

    def report(self, run_id: int, wait_s: float = 0) -> RunReport:
        if self.failure:
            raise self.failure
        return super().report(run_id, wait_s)


@contextmanager
def pausing_between_writes(store: Store) -> Iterator[None]:
    """Ctrl-Z in the middle of a write would lock every other command out of the home."""

    def pause(*_: object) -> None:
        with store.writing:
            signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, pause)

    before = signal.signal(signal.SIGTSTP, pause)
    try:
        yield
    finally:
        signal.signal(signal.SIGTSTP, before)
