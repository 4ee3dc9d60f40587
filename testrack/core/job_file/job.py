"""A job: what to build, and which suites to run on which devices. Import its parts from here."""

import re
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from testrack.core.job_file.builds import Build, CMakeStage, GitRemote, ShaderLibrary
from testrack.core.job_file.checks import Cases, Metric, OutputRules, TensorCheck
from testrack.core.job_file.command import CommandSuite
from testrack.core.job_file.device_selector import Selector
from testrack.core.job_file.kinds import AnySuite, CTestSuite, FrameworkSuite, PytestSuite
from testrack.core.job_file.mapping import YamlMapping, quoted, refuse, suggestion
from testrack.core.job_file.suite import DeviceSuite, Suite
from testrack.core.job_file.values import AnyCase, Duration, LowerWord, Many, Name, NotEmpty, Regex, Word

__all__ = [
    "Build",
    "CMakeStage",
    "CTestSuite",
    "Cases",
    "CommandSuite",
    "DeviceSuite",
    "Expectation",
    "FrameworkSuite",
    "GitRemote",
    "Job",
    "Metric",
    "OutputRules",
    "PytestSuite",
    "Selector",
    "ShaderLibrary",
    "Speed",
    "Suite",
    "TensorCheck",
    "YamlMapping",
]

LEAST_PAIRS = 6
"""Fewer pairs of measurements give no 95% interval."""


class Expectation(YamlMapping):
    """A known failure, flake or skip."""

    test: Word = Field(description="A pattern for the test's name.")
    expect: Annotated[Literal["fail", "flaky", "skip"], AnyCase] = Field(
        default="fail", description="What the test is known to do. With skip, it is not run there."
    )
    reason: Word = Field(description="Why, such as a link to the bug.")
    suite: Word = Field(default="*", description="A pattern for the suite's name.")
    gpu: Word = Field(default="*", description="A pattern for, or a part of, the GPU's name.")
    driver: LowerWord = Field(default="*", description="A pattern for the driver's name.")
    message: Regex | None = Field(default=None, description="Covers only failures whose message has this.")
    expires: date | None = Field(default=None, description="The last day on which the entry holds.")

    def expired(self, today: date) -> bool:
        return self.expires is not None and today > self.expires

    def covers(self, message: str) -> bool:
        """Whether a failure with this message is the known one."""
        return self.message is None or re.search(self.message, message) is not None


class Speed(YamlMapping):
    """How a run compares its numbers with those of its base, or of earlier nights."""

    pairs: int | None = Field(
        default=None, ge=0, le=100, description="Turns that each side takes, at least 6; 0 compares nothing."
    )
    fail_above: float | None = Field(
        default=None, ge=1, description="Fail the run when a metric is surely worse by more than this factor."
    )

    @model_validator(mode="after")
    def _has_enough_pairs(self) -> Self:
        if self.pairs and self.pairs < LEAST_PAIRS:
            refuse(f"is too few for a confidence interval; give {LEAST_PAIRS} or more, or 0", "pairs")
        return self


def _source_kind(source: Any) -> str:
    return "repository" if isinstance(source, dict | GitRemote) else "folder"


_Source = Annotated[
    Annotated[Word, Tag("folder")] | Annotated[GitRemote, Tag("repository")], Discriminator(_source_kind)
]


class Job(YamlMapping):
    """What to build, and which suites to run on which devices."""

    name: Name = Field(description="Runs of one name share their history and their build folders.")
    source: _Source = Field(
        default=".", description="The root of all paths: a folder, relative to the job file, or a repository."
    )
    inputs: dict[Name, Word] = Field(
        default={}, description="Files and folders outside the source, by the name that suites know them by."
    )
    builds: dict[Name, Build] = Field(default={}, description="Builds, by name.")
    suites: Annotated[dict[Name, AnySuite], NotEmpty] = Field(description="Suites, by name.")
    expectations: Many[Expectation] = Field(default=(), description="Known failures, flakes and skips.")
    speed: Speed = Field(default_factory=Speed, description="The comparison of metrics with the base's.")
    priority: int = Field(default=50, ge=0, le=100, description="On a farm, higher goes first.")
    queue_timeout: Duration = Field(
        default=3600.0, description="How long a run on a farm waits for a device that qualifies."
    )

    @model_validator(mode="after")
    def _builds_exist(self) -> Self:
        for name, suite in self.suites.items():
            for index, build in enumerate(suite.build):
                if build not in self.builds:
                    remedy = suggestion(build, self.builds, "define it under `builds`")
                    refuse(f"no build is named {quoted(build)}; {remedy}", "suites", name, "build", index)
        return self
