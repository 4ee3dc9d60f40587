"""Evidence about a test, beyond its own output, comes from collectors."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from testrack.core.harnesses.output import OutputScanner
from testrack.core.log import CappedLog
from testrack.core.wire.events import Attempt


class Observed(NamedTuple):
    """When and where a test ran."""

    scanner: OutputScanner
    pid: int | None
    started: float
    """On this host's monotonic clock."""
    is_alone: bool
    """No other test was in its process."""


class Collector(Protocol):
    @property
    def needs_own_process(self) -> bool:
        """It cannot tell the tests of one process apart. It is then asked only once the process has ended."""
        ...

    def prepare(self) -> Mapping[str, str]:
        """Called before each process. Gives variables for it."""
        ...

    def collect(self, attempt: Attempt, observed: Observed) -> Attempt: ...


def with_section(attempt: Attempt, title: str, text: bytes) -> Attempt:
    """Append to the attempt's log."""
    if not text:
        return attempt
    section = CappedLog()
    section.write(text)
    return attempt.model_copy(update={"log": attempt.log + f"\n--- {title} ---\n".encode() + section.value()})
