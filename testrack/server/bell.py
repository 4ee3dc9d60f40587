"""How any thread wakes the requests that wait for a run to end."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class Bell:
    def __init__(self) -> None:
        self._listeners: dict[asyncio.Event, asyncio.AbstractEventLoop] = {}

    def ring(self) -> None:
        for rung, loop in self._listeners.copy().items():
            with suppress(RuntimeError):  # Its server has just stopped.
                loop.call_soon_threadsafe(rung.set)

    @contextmanager
    def listening(self) -> Iterator[asyncio.Event]:
        rung = asyncio.Event()
        self._listeners[rung] = asyncio.get_running_loop()
        try:
            yield rung
        finally:
            del self._listeners[rung]
