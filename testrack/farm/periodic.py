"""Work that a service does again and again."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from testrack.core.errors import TestrackError
from testrack.server.store.failures import DatabaseError

_STOP_S = 5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Periodic:
    """Done at the start, and then after each pause. It may fail, and may be cut off when the service ends."""

    name: str
    pause_s: float
    perform: Callable[[], object]


@contextmanager
def repeating(work: Iterable[Periodic]) -> Iterator[None]:
    """Each has a thread of its own, so that a slow one holds up no other."""
    stopping = threading.Event()
    threads = [
        threading.Thread(target=_repeat, args=(periodic, stopping), name=periodic.name, daemon=True)
        for periodic in work
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        deadline = time.monotonic() + _STOP_S
        for thread in threads:
            thread.join(deadline - time.monotonic())


def _repeat(periodic: Periodic, stopping: threading.Event) -> None:
    while not stopping.is_set():
        try:
            periodic.perform()
        except DatabaseError as error:
            log.warning("%s", error)  # In the words of all else that it stops, so that it is said once.
        except Exception as error:
            log.warning("%s failed: %s", periodic.name, error, exc_info=not isinstance(error, TestrackError))
        stopping.wait(periodic.pause_s)
