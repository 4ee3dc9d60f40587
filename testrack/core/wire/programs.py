"""What an agent is to start for a suite, with nothing left to expand or look up in the job."""

from typing import Annotated, Literal

from pydantic import Field

from testrack.core.job_file.job import Cases, Metric, OutputRules, TensorCheck
from testrack.core.record import Record


class ProgramSetup(Record):
    """How a program is started, and what is asked of each of its tests."""

    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    unset: tuple[str, ...] = ()
    folder: str = "."
    """Where it starts, in the suite's working directory."""
    timeout_s: float = 300
    output: OutputRules = OutputRules()
    metrics: dict[str, Metric] = {}
    pull: tuple[str, ...] = ()
    allows_sanitizer: bool = False

    @property
    def reads_output(self) -> bool:
        return bool(self.output.require or self.output.forbid or self.metrics)


class Command(Record):
    program: str
    """With a `/`, a file of the suite; otherwise a program of the device."""
    invocation: ProgramSetup
    skip_status: int | None = None
    cases: Cases | None = None
    compare: tuple[TensorCheck, ...] = ()


class Commands(Record):
    kind: Literal["command"] = "command"
    tests: dict[str, Command]


class FrameworkPrograms(Record):
    kind: Literal["framework"] = "framework"
    framework: str
    paths: tuple[str, ...]
    invocation: ProgramSetup


class CTestPrograms(Record):
    kind: Literal["ctest"] = "ctest"
    listing: str
    """The path of CTest's listing among the suite's files."""
    invocation: ProgramSetup
    """What a test's own properties add to."""


class PytestPrograms(Record):
    kind: Literal["pytest"] = "pytest"
    path: str
    invocation: ProgramSetup


Programs = Annotated[
    Commands | FrameworkPrograms | CTestPrograms | PytestPrograms, Field(discriminator="kind")
]
