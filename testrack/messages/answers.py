"""What a question found out, as the API and `results.json` give it."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from testrack.core.job_file.job import Expectation
from testrack.core.record import Record, stored_as
from testrack.core.vulkan.capture import Deviation, Difference, Parting


class Behaviour(StrEnum):
    """What a test does at one state of the source."""

    PASSES = "passes"
    FAILS = "fails"
    FLAKES = "flakes"
    IS_SKIPPED = "is_skipped"
    IS_ABSENT = "is_absent"
    DOES_NOT_BUILD = "does_not_build"
    DOES_NOT_START = "does_not_start"
    FARM_TROUBLE = "farm_trouble"


class Trial(Record):
    """All the executions of one test in one run, or why there were none."""

    behaviour: Annotated[Behaviour, stored_as("conduct")]
    run: int
    """The run that has the logs."""
    device: str | None = None
    executions: int = 0
    failures: int = 0
    signatures: tuple[str, ...] = ()
    message: str = ""
    ratio: float | None = None
    """In the bisection of a slowdown: the number, over the good commit's."""


class Subject(Record):
    """One test on one GPU."""

    suite: str
    test: str
    gpu: str
    driver: str


class LostTest(Subject):
    how: Literal["skipped", "dropped"]
    message: str = ""


class SpeedChange(Subject):
    metric: str
    pairs: int
    left_out: int
    """Pairs in which the device was hot, or a side gave no positive number."""
    ratio: float | None = None
    """Change over base. None when too few pairs are left."""
    interval: tuple[float, float] | None = None
    finding: Literal["worse", "better", "changed", "same", "unknown"] = "unknown"


class BaseAnswer(Record):
    kind: Literal["base"] = "base"
    commit: str | None
    obstacles: dict[str, Trial] = {}
    """By suite, why the base could not run it."""
    lost: tuple[LostTest, ...] = ()
    removed_suites: tuple[str, ...] = ()
    added_expectations: tuple[Expectation, ...] = ()
    speed: tuple[SpeedChange, ...] = ()
    untested_shaders: tuple[str, ...] = ()
    """Those that the change alters or adds, and that no test used."""


class ProofEnding(StrEnum):
    """The first that holds for any test on any GPU is the ending of the whole proof."""

    FAILS_BOTH_WAYS = "fails_both_ways"
    FAILS_WITH_FIX = "fails_with_fix"
    FLAKY = "flaky"
    FARM_TROUBLE = "farm_trouble"
    PROVEN = "proven"
    DOES_NOT_BUILD_WITHOUT_FIX = "does_not_build_without_fix"
    DOES_NOT_RUN_WITHOUT_FIX = "does_not_run_without_fix"
    PASSES_BOTH_WAYS = "passes_both_ways"
    SKIPPED = "skipped"
    DOES_NOT_RUN_WITH_FIX = "does_not_run_with_fix"
    NO_SUCH_TEST = "no_such_test"


class BothWays(Subject):
    without_fix: Trial
    with_fix: Trial


class ProofAnswer(Record):
    kind: Literal["proof"] = "proof"
    ending: ProofEnding
    base: str | None = None
    kept: tuple[str, ...] = ()
    taken_out: tuple[str, ...] = ()
    tests: tuple[BothWays, ...] = ()


class BisectionEnding(StrEnum):
    FOUND = "found"
    RANGE = "range"
    DOES_NOT_FAIL_AT_BAD = "does_not_fail_at_bad"
    DOES_NOT_PASS_AT_GOOD = "does_not_pass_at_good"
    IS_NO_WORSE = "is_no_worse"
    FARM_TROUBLE = "farm_trouble"


class BisectionStep(Record):
    commit: str
    subject: str
    trial: Trial


class BisectionAnswer(Record):
    kind: Literal["bisection"] = "bisection"
    ending: BisectionEnding
    about: Subject | None = None
    first_bad: str | None = None
    candidates: tuple[str, ...] = ()
    """Oldest first: the commits of which one is the first bad one."""
    steps: tuple[BisectionStep, ...] = ()


class DivergenceEnding(StrEnum):
    SAME = "same"
    FOUND = "found"
    DIFFERENT_WORK = "different_work"
    UNOBSERVED = "unobserved"


class Side(Subject):
    without_capture: Trial
    with_capture: Trial


class DivergenceAnswer(Record):
    kind: Literal["divergence"] = "divergence"
    ending: DivergenceEnding
    reason: str = ""
    """Why it is `unobserved`."""
    dispatch: int | None = None
    """The first that differs, or at which the work does. They count from 1."""
    shader: str | None = None
    index: int | None = None
    dispatches: int = 0
    suspect: Side | None = None
    reference: Side | None = None
    """None if the suspect was compared with itself."""
    other_gpus: tuple[str, ...] = ()
    """Those that could have been the suspect too."""
    difference: Difference | None = None
    parting: Parting | None = None
    deviations: tuple[Deviation, ...] = ()
    gaps: tuple[str, ...] = ()
    comparisons: int = 0
    passes: int = 0
    transferred_bytes: int = 0
    """These two are of the last comparison."""


Answer = Annotated[BaseAnswer | ProofAnswer | BisectionAnswer | DivergenceAnswer, Field(discriminator="kind")]
