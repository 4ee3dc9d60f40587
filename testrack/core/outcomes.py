"""What happened to a test, and whose fault it is."""

from enum import StrEnum
from typing import Annotated

from testrack.core.record import Record, stored_as
from testrack.core.storage.bundle import Digest
from testrack.core.vulkan.capture import Captured
from testrack.core.vulkan.use import GpuUse


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    SKIPPED = "skipped"
    NOT_RUN = "not_run"

    @property
    def is_failure(self) -> bool:
        """The test ran, and went wrong."""
        return self in (Outcome.FAILED, Outcome.CRASHED, Outcome.TIMEOUT)


class Verdict(StrEnum):
    NEW = "new"
    BROKEN_ON_BASE = "broken_on_base"
    KNOWN = "known"
    FLAKY = "flaky"
    INFRA = "infra"


class Cause(StrEnum):
    DEVICE_LOST = "device_lost"
    """VK_ERROR_DEVICE_LOST: the test's failure."""
    OUT_OF_MEMORY = "out_of_memory"
    KILLED = "killed"
    MISSING_LIBRARY = "missing_library"
    WRONG_ARCHITECTURE = "wrong_architecture"
    SANITIZER = "sanitizer"
    VALIDATION = "validation"
    NO_GPU_WORK = "no_gpu_work"
    OTHER_GPU = "other_gpu"
    FAILED_CASES = "failed_cases"
    """Nothing is wrong with a command but the cases that it reported as failed."""
    DISCONNECTED = "disconnected"
    """The device went away while this test was running: the farm's fault, unless it happens twice."""
    FARM = "farm"


class AttemptRole(StrEnum):
    """Why a test was executed."""

    PLANNED = "planned"
    ALONE = "alone"
    REPLAY = "replay"
    """After the same predecessors as when it failed."""


class Execution(Record):
    """One execution of one test."""

    outcome: Outcome
    role: AttemptRole = AttemptRole.PLANNED
    message: str = ""
    cause: Cause | None = None
    duration_s: float = 0
    metrics: dict[str, float] = {}
    files: dict[str, Digest] = {}
    """Pulled files, by their path in the working directory."""
    polluters: tuple[str, ...] = ()
    """On a failed replay: the earlier tests that together make this one fail."""
    polluter: Annotated[str | None, stored_as("spoiler")] = None
    """The last few of them, for display."""
    sums_up: bool = False
    """A command with cases, and no fault of its own: its outcome only repeats theirs."""
    program: str | None = None
    binary_sha256: str | None = None
    """Which one ran, where the suite has several programs."""
    folder: str | None = None
    command: str | None = None
    """Where on the device its process started, and how, as a line for a shell."""
    gpu_use: GpuUse | None = None
    """None for a test that did not run, and for a command's cases."""
    captured: Captured | None = None
    hot: bool = False
    """The device was throttling, so the timings mean nothing."""
