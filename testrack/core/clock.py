"""A clock for deadlines, which stands still while this process does, as after Ctrl-Z."""

import threading
import time

_TICK_S = 0.25
_PAUSE_S = 1
"""A longer gap between two readings is a pause."""


class _AwakeClock:
    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._read_at: float | None = None
        self._paused_s = 0.0

    def read(self) -> float:
        with self._guard:
            now = time.monotonic()
            if self._read_at is None:
                threading.Thread(target=self._tick, name="clock", daemon=True).start()
            elif now - self._read_at > _PAUSE_S:
                self._paused_s += now - self._read_at - _TICK_S
            self._read_at = now
            return now - self._paused_s

    def _tick(self) -> None:
        while True:
            time.sleep(_TICK_S)
            self.read()


awake = _AwakeClock().read
"""Like `time.monotonic`, less the time for which this process was stopped."""
