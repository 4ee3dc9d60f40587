"""What every kind of suite works with, and what it must offer."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Protocol

from testrack.agent.errors import DisconnectedError
from testrack.agent.health.settings import DeviceSettings
from testrack.agent.tracer.tracer import Tracer
from testrack.agent.transport import Transport
from testrack.core.devices import Facts
from testrack.core.errors import TestrackError
from testrack.core.outcomes import Cause, Outcome
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle
from testrack.core.wire.events import Attempt, Listed, Trouble
from testrack.core.wire.work import Order, SuiteWork, Tracing

Events = Generator[Attempt | Trouble, None, None]


class UnfitError(TestrackError):
    """The device lacks what the work needs, such as room on its disk. No test is to blame."""


@dataclass(frozen=True, kw_only=True)
class Target:
    """A held device with a suite's files in place."""

    name: str = "device"
    link: Transport
    facts: Facts
    folder: str
    """The suite's working directory on the device."""
    bundle: Bundle
    """The files in it."""
    blobs: BlobStore
    storage_limit_bytes: int = DeviceSettings().storage_limit
    order: Callable[[], Order]
    check: Callable[[], None]
    """Raises if the device is no longer fit for tests."""
    restore: Callable[[], None] = lambda: None
    """Puts back the suite's files that tests have changed."""
    echo: Callable[[bytes], object] = len
    """Gets what programs print, as it comes."""
    _tracers: dict[Tracing, Tracer] = field(default_factory=dict, init=False)

    def tracer(self, work: SuiteWork) -> Tracer:
        """It lasts from batch to batch, with what it has found out."""
        fresh = Tracer(
            link=self.link,
            facts=self.facts,
            folder=self.folder,
            bundle=self.bundle,
            blobs=self.blobs,
            work=work,
        )
        return self._tracers.setdefault(work.tracing, fresh)

    def announce(self, test: str) -> None:
        """Name a test in the echo, if its own output will not."""
        self.echo(f"[running] {test}\n".encode(errors="replace"))

    def may_continue(self) -> bool:
        """Whether another test may start."""
        return self.order() is Order.CONTINUE


class Runner(Protocol):
    """One kind of suite."""

    def list_tests(self) -> Listed | Trouble: ...

    def run(self, tests: Sequence[str]) -> Events:
        """Execute each test once, and yield its attempt as soon as it is certain.

        Without an order to stop or yield, every test gets exactly one attempt. If the device goes away,
        the running test gets its `cut_off` attempt, and the error is raised.
        Closing the generator ends the processes on the device.
        """
        ...


def of_program(target: Target, path: str | None, events: Events) -> Events:
    """In a suite with several programs, each attempt and trouble says which one it is about."""
    if path is None:  # One of the device's own.
        yield from events
        return
    file = target.bundle.files.get(path)
    with closing(events):
        for event in events:
            if isinstance(event, Trouble):
                yield event.model_copy(update={"message": f"{path}: {event.message}"})
            else:
                yield event.model_copy(update={"program": path, "binary_sha256": file and file.sha256})


def cut_off(test: str, error: DisconnectedError, log: bytes) -> Attempt:
    """A test can take its device down, but not the adb server."""
    cause = Cause.FARM if error.server_down else Cause.DISCONNECTED
    return Attempt(test=test, outcome=Outcome.NOT_RUN, cause=cause, message=str(error), log=log)
