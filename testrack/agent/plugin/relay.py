"""In a job: passing what the tracer saw on the device to the agent, beside what it sees in pytest itself."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from testrack.agent.tracer.records import Sieve
from testrack.agent.tracer.watch import Watch


class Relay:
    def __init__(self, channel: str) -> None:
        """`channel` is the agent's, as "MARK:PATH". Outside a job there is none."""
        mark, _, self._path = channel.partition(":")
        self._sieve = Sieve(mark)

    @contextmanager
    def following(self, watch: Watch) -> Iterator[None]:
        watch.listener = self._send
        yield
        for record in watch.conclusions():
            self._send(record)

    @contextmanager
    def own_processes(self) -> Iterator[None]:
        """Those that Testrack starts meanwhile are not the test's children."""
        self._send(b"own\t1")
        try:
            yield
        finally:
            self._send(b"own\t-1")

    def share(self) -> None:
        """What the test has done so far serves later ones too."""
        self._send(b"shared\t0")

    def _send(self, record: bytes) -> None:
        if self._path:
            with os.fdopen(os.open(self._path, os.O_WRONLY), "wb", buffering=0) as pipe:
                pipe.write(self._sieve.framed(record))
