"""A suite of commands: one test, or one for each point of a matrix."""

import itertools
import math
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from testrack.core.job_file.checks import Cases, TensorCheck
from testrack.core.job_file.mapping import Location, quoted, refuse
from testrack.core.job_file.suite import DeviceSuite
from testrack.core.job_file.values import Command, Many, Name, NotEmpty, Text, relative_path, shaped

MAX_POINTS = 1000
MAX_FILLED_BYTES = 8 << 20

_FILLED_KEYS = ("command", "args", "env", "files", "pull", "cases", "compare")
_PLACEHOLDER = re.compile(r"\{([\w-]+)\}")


def _runnable(command: tuple[str, ...]) -> tuple[str, ...]:
    """A first word with a `/` is the suite's own file. It keeps one, or the device would search PATH."""
    if "/" not in command[0]:
        return command
    if command[0].startswith("/"):
        refuse(
            f"{quoted(command[0])} is outside the source; name a program of the device without its folder, "
            "and one of your own by its path in the source or in `inputs`"
        )
    program = relative_path(command[0])
    return (program if "/" in program else f"./{program}", *command[1:])


_Axis = Annotated[Many[Annotated[Text, shaped(r".*", "it names a test, so keep it to one line")]], NotEmpty]


class CommandSuite(DeviceSuite):
    """Any program, judged by its exit status and by what it prints and writes."""

    kind = "command"

    command: Annotated[Command, NotEmpty, AfterValidator(_runnable)] = Field(
        description="A program and its arguments. One without a / is looked up on the device."
    )
    skip_status: int | None = Field(
        default=None, ge=1, le=255, description="The exit status by which the command says that it skipped."
    )
    cases: Cases | None = Field(default=None, description="Results that the command reports by itself.")
    compare: Many[TensorCheck] = Field(default=(), description="Output tensors to check.")
    matrix: dict[Name, _Axis] = Field(
        default={}, description="One test for each combination of values, with each {key} filled in."
    )

    @cached_property
    def points(self) -> dict[str, "CommandSuite"]:
        """By a label such as `model=small,flag=`, the suite with each `{key}` filled in."""
        if not self.matrix:
            return {}
        template = self.model_dump(include={*_FILLED_KEYS, "skip_status"}, exclude_defaults=True)
        points = {}
        for values in itertools.product(*self.matrix.values()):
            point = dict(zip(self.matrix, values, strict=True))
            label = ",".join(f"{key}={value}" for key, value in point.items())
            # Validated again, since a value can turn a harmless path into one that leaves the source.
            points[label] = CommandSuite.model_validate(_fill(template, point))
        return points

    def commands(self) -> dict[str, "CommandSuite"]:
        """The points, or else the suite itself without a label. Only the keys that a matrix fills are set."""
        return self.points or {"": self}

    @property
    def program(self) -> str | None:
        """Unless the device has it."""
        return self.command[0].removeprefix("./") if "/" in self.command[0] else None

    @property
    def reference_driver(self) -> str | None:
        return next((check.reference for check in self.compare if check.reference), None)

    @property
    def reports_cases(self) -> bool:
        return self.cases is not None

    @property
    def fetches_files(self) -> bool:
        return bool(self.pull or self.compare)

    def programs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.program for each in self.commands().values() if each.program))

    def located_paths(self) -> Iterator[tuple[Location, str]]:
        yield from (each for each in super().located_paths() if each[0][0] != "files")
        for point in self.commands().values():
            yield from ((("files", index), path) for index, path in enumerate(point.files))
            for index, check in enumerate(point.compare):
                if check.golden:
                    yield ("compare", index, "golden"), check.golden

    @model_validator(mode="after")
    def _has_one_reference(self) -> Self:
        if len({check.reference for check in self.compare if check.reference}) > 1:
            refuse("names several reference drivers; use one suite for each", "compare")
        return self

    @model_validator(mode="after")
    def _matrix_expands(self) -> Self:
        if not self.matrix:
            return self
        points = math.prod(map(len, self.matrix.values()))
        if points > MAX_POINTS:
            refuse(f"has more than {MAX_POINTS} points; split the suite", "matrix")
        template = self.model_dump_json(include=set(_FILLED_KEYS))
        size = len(template)
        for key, values in self.matrix.items():
            if not (uses := template.count(f"{{{key}}}")):
                refuse(
                    f'is used nowhere; write "{{{key}}}" in one of {", ".join(_FILLED_KEYS)}', "matrix", key
                )
            size += (uses + 1) * sum(map(len, values)) // len(values)
        if size * points > MAX_FILLED_BYTES:
            refuse(f"fills out to more than {MAX_FILLED_BYTES >> 20} MiB; put long values in files", "matrix")
        if len(self.points) < points:
            refuse("gives two tests the same name; remove the repeated value", "matrix")
        return self


def _fill(template: Any, point: dict[str, str]) -> Any:
    match template:
        case str():
            return _PLACEHOLDER.sub(lambda found: point.get(found[1], found[0]), template)
        case dict():
            return {key: _fill(value, point) for key, value in template.items()}
        case tuple():
            return tuple(filled for item in template if (filled := _fill(item, point)) or not item)
    return template
