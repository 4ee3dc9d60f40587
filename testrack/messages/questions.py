"""Questions that a run answers with child runs."""

from typing import Annotated, Literal

from pydantic import Field

from testrack.core.job_file.job import Job
from testrack.core.record import Record
from testrack.core.sources import Source
from testrack.core.vulkan.capture import Tolerance

MOST_REPEATS = 100


class AgainstBase(Record):
    """Whose fault the failures are, which tests were lost, and what became slower."""

    kind: Literal["base"] = "base"
    base: Annotated[Source, Field(discriminator="kind")]
    """The merge base: a snapshot of it, or a `GitSource` with `merge_base_with`."""
    job: Job | None = None
    """The job as the base defines it, if the change may have altered it."""
    affected: bool = False
    """Leave out the tests that the change cannot affect."""


class Proof(Record):
    """Whether the selected tests fail without the fix, and pass with it."""

    kind: Literal["proof"] = "proof"
    base: Annotated[Source, Field(discriminator="kind")]
    keep: tuple[str, ...] = ()
    """Globs for the changed files that stay when the fix is taken out; none means the test files."""


class Bisection(Record):
    """The first commit at which the selected tests fail. The source is a `GitSource` at a bad one."""

    kind: Literal["bisection"] = "bisection"
    good: str
    metric: str | None = None
    """Look for the commit that made this number of a passing test worse instead."""
    case: str | None = None
    """The one that has the number, among the cases of the selected command."""


class Divergence(Record):
    """The first dispatch at which the one selected test goes another way than on the reference."""

    kind: Literal["divergence"] = "divergence"
    reference: str | None = Field(default=None, min_length=1)
    """A pattern for a device's name, driver or GPU. None compares the suspect with itself."""
    tolerance: Tolerance = Tolerance()
    repeat: int = Field(default=1, ge=1, le=MOST_REPEATS)
    """How often the suspect is compared, unless it differs sooner."""


Question = Annotated[AgainstBase | Proof | Bisection | Divergence, Field(discriminator="kind")]
