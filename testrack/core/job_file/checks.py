"""What a suite reads from a test's output and files, and what it demands of them."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from testrack.core.job_file.mapping import YamlMapping, closest, quoted, refuse
from testrack.core.job_file.values import AnyCase, LowerWord, Many, Regex, RelativePath, Text, Word

_ElementType = Literal[
    "float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"
]


class OutputRules(YamlMapping):
    """Regular expressions. They apply to each test's own output."""

    source: Annotated[Literal["stdout", "logcat"], AnyCase] = Field(
        default="stdout", description="Where the test reports."
    )
    require: Many[Regex] = Field(default=(), description="Each of these must be found.")
    forbid: Many[Regex] = Field(default=(), description="None of these may be found.")


class Cases(YamlMapping):
    """Gives each row of a table, each line of JSON or each case of a JUnit file a result of its own."""

    pattern: Regex | None = Field(
        default=None,
        description="Matches a row. Its groups are name, maybe status, and any others as metrics.",
    )
    json_name: Many[Word] = Field(default=(), description="The dotted keys that name a line of JSON.")
    json_status: Word | None = Field(default=None, description="The dotted key of such a line's status.")
    statuses: dict[LowerWord, Annotated[Literal["passed", "failed", "skipped"], AnyCase]] = Field(
        default={}, description="What further statuses mean, by pattern."
    )
    junit: RelativePath | None = Field(default=None, description="A JUnit file that the command writes.")

    @model_validator(mode="after")
    def _names_its_cases(self) -> Self:
        self._one_of("pattern", "json_name", "junit")
        groups = re.compile(self.pattern or "").groupindex
        if self.pattern and "name" not in groups:
            refuse(r"needs a group called name, as in (?P<name>\S+) +(?P<status>PASSED|FAILED)", "pattern")
        misspelt = closest("status", groups) or next(
            (name for name in groups if name.lower() == "result"), None
        )
        if misspelt and "status" not in groups:
            refuse(
                f"has no group called status, so every row would pass; rename {quoted(misspelt)}", "pattern"
            )
        if self.json_status and not self.json_name:
            refuse("is for lines of JSON; give json_name too", "json_status")
        if self.statuses and not ("status" in groups or self.json_status):
            refuse(
                "has no status to apply to; give the pattern a group called status, or json_status",
                "statuses",
            )
        return self


class Metric(YamlMapping):
    """A number that a test prints."""

    pattern: Regex | None = Field(default=None, description="Its first group is the number.")
    json_key: Word | None = Field(
        default=None, description="A dotted key, read from a line that ends in a JSON object."
    )
    prefix: Text = Field(default="", description="Read only the lines that contain this.")
    better: Annotated[Literal["lower", "higher"], AnyCase] = Field(
        default="lower", description="Which way is an improvement."
    )

    @model_validator(mode="after")
    def _finds_a_number(self) -> Self:
        self._one_of("pattern", "json_key")
        if self.pattern and not re.compile(self.pattern).groups:
            refuse("has no group; put the number in parentheses, as in 'took ([0-9.]+) ms'", "pattern")
        return self


MetricOrPattern = Annotated[
    Metric,
    BeforeValidator(
        lambda value: {"pattern": value} if isinstance(value, str) else value,
        json_schema_input_type=Metric | str,
    ),
]


class TensorCheck(YamlMapping):
    """Checks a tensor that the command writes, raw or as .npy."""

    output: RelativePath = Field(description="The file that the command writes.")
    golden: RelativePath | None = Field(default=None, description="A file with the right values.")
    reference: LowerWord | None = Field(
        default=None, description="A driver whose output from the same test has the right values."
    )
    dtype: Annotated[_ElementType, AnyCase] = Field(
        default="float32", description="The element type of raw files."
    )
    atol: float = Field(default=1e-5, ge=0, description="The absolute tolerance.")
    rtol: float = Field(default=1e-3, ge=0, description="The tolerance relative to the right value.")
    top_k: int | None = Field(
        default=None, ge=1, description="Compare where the k largest values are, and not the values."
    )

    @model_validator(mode="after")
    def _has_another_side(self) -> Self:
        self._one_of("golden", "reference")
        if self.golden == self.output:
            refuse("is also the output, which would be compared with itself; rename one", "golden")
        return self
