"""Capturing what each compute dispatch of a test wrote, and comparing two captures.

A search takes passes. In each, the test runs on the reference side, which keeps a recording, and then on the
suspect side, whose agent compares its own with that and says what the next pass is to look at.
"""

from typing import Literal, NamedTuple

from pydantic import Field

from testrack.core.record import Record
from testrack.core.storage.bundle import Digest

MOST_PASSES = 12
BUDGET_BYTES = 256 << 20
"""For one side in one pass: the copies that the device holds at a time, and the content that is pulled."""
RANGE_BYTES = 64 << 20
"""The most that is kept of one resource."""


class DispatchRange(NamedTuple):
    """Dispatches from `start` up to `stop`, and how much of each of their outputs is asked for."""

    start: int
    stop: int
    length_bytes: int


_ALL = DispatchRange(0, (1 << 32) - 1, RANGE_BYTES)


class Tolerance(Record):
    """Values agree if they are within `atol + rtol * abs(reference)`. Integers must be equal."""

    rtol: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """None is 1e-3, or 1e-2 for half precision. Once the sides of a test that uses half precision have
    rounded differently, None also adds 1e-3 of a tensor's median magnitude to `atol`."""
    atol: float = Field(default=1e-5, ge=0, allow_inf_nan=False)


class Deviation(Record):
    """How far apart one dispatch's outputs are."""

    dispatch: int
    """Counts the test's compute dispatches from 1, in the order of their submission."""
    shader: str
    error: float = Field(allow_inf_nan=False)
    """The largest difference over its tolerance, so that more than 1 is off. At most 1e9, as for a NaN."""


class Difference(Record):
    """The first dispatch whose outputs are off."""

    dispatch: int
    shader: str
    inputs_agreed: bool | None
    """None if not all of them could be captured."""
    other_inputs: tuple[str, ...] = ()
    """The bindings that differed beforehand, as in "binding 1"."""
    binding: str
    """As in "binding 0", or "binding 2 of set 1"."""
    resource: Literal["buffer", "image"]
    element: str
    """As in "float32" or "rgba16f"."""
    shape: tuple[int, ...]
    """An image's extent, or a buffer's count of values."""
    values: int
    off: int
    index: int
    """The first value that is off, in the flattened output."""
    position: tuple[int, ...]
    """The same, as x, y and z of an image."""
    got: str
    expected: str
    files: dict[str, Digest] = {}
    """That dispatch's inputs and both outputs, by names that end in .npy."""


class Parting(Record):
    """The first dispatch at which the sides do different work."""

    dispatch: int
    suspect: str
    """Its shader, with what else differs. Empty if this side has no such dispatch."""
    reference: str


class Wanted(Record):
    """The dispatches that one side is to capture. Both counts go from 0, over all the test's processes."""

    sites: tuple[DispatchRange, ...] = (_ALL,)
    """In the order in which they are recorded."""
    executions: tuple[DispatchRange, ...] = (_ALL,)
    """In the order in which they are submitted."""


class CaptureFindings(Record):
    """Of the passes so far."""

    difference: Difference | None = None
    has_inputs: bool = False
    """Another pass would tell no more about its inputs."""
    kept_bytes: int = 0
    """Of its longest output."""
    parting: Parting | None = None
    first_inexact: int = 0
    """The first dispatch whose outputs were not equal, if any."""


class Focus(Record):
    """What one pass looks at. Only agents read it, and the default is the first pass."""

    number: int = 1
    budget_bytes: int = Field(default=BUDGET_BYTES, ge=1 << 16, le=1 << 30)
    wants_inputs: bool = True
    dispatches: tuple[DispatchRange, ...] = (_ALL._replace(length_bytes=0),)
    """Those of the suspect that are still to be compared, with the least that is known to be needed."""
    suspect: Wanted = Wanted()
    reference: Wanted = Wanted()
    findings: CaptureFindings = CaptureFindings()

    def __hash__(self) -> int:
        """Agents keep a tracer for each `Tracing`, and a difference's files cannot be hashed."""
        return hash(self.digest())


class Capture(Record):
    """One side of one pass."""

    tolerance: Tolerance = Tolerance()
    focus: Focus = Focus()
    against: Digest | None = None
    """The reference side's `recording` of this pass. None on that side."""


class CaptureComparison(Record):
    deviations: tuple[Deviation, ...] = ()
    """The dispatches that this pass compared. A later pass's figure replaces an earlier one's."""
    difference: Difference | None = None
    parting: Parting | None = None
    next: Focus | None = None
    """None ends the search, and this pass's `difference` and `parting` are its findings."""


class Captured(Record):
    dispatches: int = 0
    failure: str = ""
    """Why nothing can be said. It completes a sentence."""
    gaps: tuple[str, ...] = ()
    """Sentences on what was not captured."""
    transferred_bytes: int = 0
    recording: Digest | None = None
    """On the reference side."""
    comparison: CaptureComparison | None = None
    """On the suspect side."""
