"""A run, as the API and `results.json` give it."""

from enum import StrEnum
from typing import Literal

from testrack.core.record import Record
from testrack.core.vulkan.coverage import Coverage
from testrack.messages.answers import Answer
from testrack.messages.results import LogRange
from testrack.messages.sections import Section

LARGEST_ID = 2**63 - 1
DEFAULT_OUT = "testrack-results"
Counts = dict[str, int]
"""Results by category: `passed`, `skipped`, or a verdict."""


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    CANCELLED = "cancelled"

    @property
    def is_final(self) -> bool:
        return self not in (Status.QUEUED, Status.RUNNING)

    @property
    def exit_status(self) -> int:
        return {Status.PASSED: 0, Status.FAILED: 1}.get(self, 3)


class Blame(StrEnum):
    BUILD = "build"
    SUITE = "suite"
    FARM = "farm"
    INCIDENT = "incident"
    """The farm stumbled, and the run went on."""
    NOTICE = "notice"

    @property
    def is_error(self) -> bool:
        return self not in (Blame.INCIDENT, Blame.NOTICE)


class Problem(Record):
    """Something outside any test."""

    blame: Blame
    message: str
    suite: str | None = None
    build: str | None = None
    log_range: LogRange | None = None
    qualifies_verdict: bool = False
    """A notice that reports put beside the verdict."""


class BuildState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    BUILT = "built"
    CACHED = "cached"
    FAILED = "failed"
    SKIPPED = "skipped"

    @property
    def is_final(self) -> bool:
        return self not in (BuildState.QUEUED, BuildState.RUNNING)


class BuildReport(Record):
    name: str
    state: BuildState
    message: str = ""
    log_range: LogRange | None = None


class Tally(Record):
    """What one suite did on one GPU and driver: a row of the test plan."""

    suite: str
    group: str
    gpu: str
    driver: str
    driver_version: str
    os_build: str
    counts: Counts
    gpu_use: dict[str, int] = {}
    """Its executed tests, by what they were `seen` to do."""


class LeftOut(Record):
    """What `--affected` made of one pass over a suite."""

    suite: str
    group: str
    tests: int
    reason: str


class MetricKind(Record):
    better: Literal["lower", "higher"]
    unit: str = ""


class Timings(Record):
    queue_s: float = 0
    build_s: float = 0
    deploy_s: float = 0
    test_s: float = 0


class Invocation(Record):
    """What was typed for a run, beyond its `command`."""

    verb: str = "run"
    choice: tuple[str, ...] = ()
    """The options that choose its tests."""
    options: tuple[str, ...] = ()
    out: str = DEFAULT_OUT
    folder: str | None = None
    """Where it was typed."""


class RunKind(StrEnum):
    JOB = "job"
    NIGHTLY = "nightly"
    PULL_REQUEST = "pull_request"
    PROOF = "proof"
    BISECTION = "bisection"
    DIVERGENCE = "divergence"
    LISTING = "listing"
    STEP = "step"
    """A child run that answers one question of its parent."""


class RunSummary(Record):
    id: int
    job: str
    kind: RunKind = RunKind.JOB
    status: Status
    waiting: str | None = None
    """Why the run, or a part of it, is not moving."""
    parent: int | None = None
    purpose: str | None = None
    """What a child run is to find out."""
    priority: int
    branch: str | None = None
    pr: int | None = None
    commit: str | None = None
    subject: str = ""
    dirty: bool = False
    whole: bool = False
    """It has ended, and ran every test of its job as the job defines it."""
    rerun_of: int | None = None
    created_at: float
    finished_at: float | None = None
    listed: int = 0
    counts: Counts = {}


class RunReport(RunSummary):
    """`results.json` is this, with `results` added."""

    format: Literal[1] = 1
    bytes_pushed: int = 0
    timings: Timings = Timings()
    errors: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()
    """The errors again, with incidents and notices, each with its blame and log."""
    builds: tuple[BuildReport, ...] = ()
    plan: tuple[Tally, ...] = ()
    metrics: dict[str, dict[str, MetricKind]] = {}
    """For each suite whose results can have metrics, those that it declares."""
    left_out: tuple[LeftOut, ...] = ()
    listing: dict[str, tuple[str, ...]] = {}
    """By suite, the tests of a run that only lists them."""
    shaders: Coverage | None = None
    unused_shaders: tuple[str, ...] = ()
    sections: tuple[Section, ...] = ()
    answer: Answer | None = None
    """To the run's question: a comparison with the base, a proof, a bisection or a divergence."""
    command: tuple[str, ...] = ()
    invocation: Invocation = Invocation()


class RunPage(Record):
    runs: tuple[RunSummary, ...]
    next: int | None
    """Pass as `before` for the next page."""
