"""What a worker tells the server about a lease. Events are numbered, and resent until acknowledged."""

from typing import Annotated, Literal

from pydantic import Field

from testrack.core.outcomes import Execution
from testrack.core.record import Record
from testrack.core.sources import Snapshot
from testrack.core.storage.bundle import Digest

Activity = Literal["checkout", "build", "deploy", "list", "test"]
DEVICE_MARK = b" | "


class CheckedOut(Record):
    kind: Literal["checked_out"] = "checked_out"
    snapshot: Snapshot
    history: tuple[str, ...] = ()
    """The commits that `history_since` asked for, oldest first."""


class Built(Record):
    kind: Literal["built"] = "built"
    key: Digest
    bundle: Digest
    cached: bool
    log: bytes = b""


class BuildFailed(Record):
    """The source is at fault."""

    kind: Literal["build_failed"] = "build_failed"
    message: str
    log: bytes = b""


class Declined(Record):
    """This builder lacks the toolchain or cannot reach the repository; another may not."""

    kind: Literal["declined"] = "declined"
    reason: str


class Listed(Record):
    kind: Literal["listed"] = "listed"
    tests: tuple[str, ...]
    startup_s: float = 0
    """What starting the program once costs."""
    needs_shaders: dict[str, tuple[str, ...]] = {}
    needs_features: dict[str, tuple[str, ...]] = {}
    """By test: what pytest's markers ask of a device."""
    fixtures: dict[str, tuple[str, ...]] = {}
    """By test, the set-ups and clean-ups that are selected with it."""
    together: tuple[tuple[str, ...], ...] = ()
    """Tests that depend on each other, and so belong in one batch."""
    notices: tuple[str, ...] = ()
    catalog: Digest | None = None
    """A blob that tells agents what the names alone do not: each test's program, and how to select it."""


class Attempt(Execution):
    kind: Literal["attempt"] = "attempt"
    test: str
    case_of: str | None = None
    """For a table row or a JUnit case: the listed test whose process reported it."""
    log: bytes = b""


class Output(Record):
    """Lines that tests are printing, each after its device's name and `DEVICE_MARK`."""

    kind: Literal["output"] = "output"
    log: bytes
    is_awaited: bool = False
    """A terminal shows them, so they do not wait for the next sync."""


class Trouble(Record):
    """Something that went wrong outside any test."""

    kind: Literal["trouble"] = "trouble"
    blame: Literal["suite", "farm"]
    """The suite's trouble fails the run. The farm's is an incident, and the work goes to another lease."""
    message: str
    log: bytes = b""


class Began(Record):
    """The start of a span, so that the record has its time while it lasts, or if its end never comes."""

    kind: Literal["began"] = "began"
    activity: Activity
    started: float
    """On the worker's monotonic clock."""


class Span(Record):
    """A stretch of a device's or a builder's time, on the worker's clock."""

    kind: Literal["span"] = "span"
    activity: Activity
    started: float
    ended: float
    bytes_pushed: int = 0


class Done(Record):
    """The current work is over. Tests of it that have no attempt go back to the queue."""

    kind: Literal["done"] = "done"
    release: bool = False
    """The worker wants no more."""


Event = Annotated[
    CheckedOut | Built | BuildFailed | Declined | Listed | Attempt | Output | Trouble | Began | Span | Done,
    Field(discriminator="kind"),
]
