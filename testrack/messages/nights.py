"""What a scheduled run keeps of its comparison with the nights before."""

from testrack.core.record import Record


class Suspect(Record):
    """A number of one of the run's results that stands out from its recent nights."""

    result: int
    metric: str
    usual: float
    value: float
    since: int
    """The last run that had the usual number."""
    is_plain: bool
    """No noise explains it."""


class Regression(Record):
    """Something to bisect."""

    result: int
    good: str
    metric: str | None = None


class Changes(Record):
    is_compared: bool = False
    failures: tuple[Regression, ...] = ()
    """One for each cause."""
    suspects: tuple[Suspect, ...] = ()
    """Those that have yet to be timed."""
    steps: tuple[Suspect, ...] = ()
    """Those that proved real. Later nights look no further back."""
    slowdowns: tuple[Regression, ...] = ()
    too_slow: tuple[Suspect, ...] = ()
    """The steps that failed the run. A rerun times them again."""
