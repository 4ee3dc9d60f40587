"""Questions that a run answers with child runs."""

from typing import Annotated, Literal

from pydantic import Field

from jobs.record import Record
from jobs.sources import Source
from jobs.spec.job import Job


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
    """Whether the picked tests fail without the fix, and pass with it."""

    kind: Literal["proof"] = "proof"
    base: Annotated[Source, Field(discriminator="kind")]
    keep: tuple[str, ...] = ()
    """Globs for the changed files that stay when the fix is taken out; none means the test files."""


class Bisection(Record):
    """The first commit at which the picked tests fail. The source is a `GitSource` at a bad one."""

    kind: Literal["bisection"] = "bisection"
    good: str


Inquiry = Annotated[AgainstBase | Proof | Bisection, Field(discriminator="kind")]
