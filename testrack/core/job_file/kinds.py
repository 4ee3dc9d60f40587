"""The kinds of suite. A suite is of the kind whose key it has."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Union

from pydantic import (
    AfterValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    create_model,
)

from testrack.core.frameworks import FRAMEWORKS
from testrack.core.job_file.command import CommandSuite
from testrack.core.job_file.mapping import Location, folded, quoted, refuse, suggestion
from testrack.core.job_file.suite import Better, DeviceSuite, Suite
from testrack.core.job_file.values import Arguments, RelativePath

_CTEST_CHOICES = {
    *("-R", "--tests-regex", "-E", "--exclude-regex", "-L", "--label-regex", "-LE", "--label-exclude"),
    *("-FA", "--fixture-exclude-any", "-FS", "--fixture-exclude-setup", "-FC", "--fixture-exclude-cleanup"),
    *("-C", "--build-config"),
}


class FrameworkSuite(DeviceSuite):
    """Programs that list their own tests. In a file, `program` goes by the framework's name."""

    program: RelativePath

    @property
    def declared_metrics(self) -> Mapping[str, Better]:
        return {**FRAMEWORKS[self.kind].metrics, **super().declared_metrics}

    @property
    def metric_units(self) -> Mapping[str, str]:
        return {name: unit for name, unit in FRAMEWORKS[self.kind].units.items() if name not in self.metrics}

    def programs(self) -> tuple[str, ...]:
        return (self.program,)


def _only_choose_tests(args: tuple[str, ...]) -> tuple[str, ...]:
    for index in range(0, len(args), 2):
        if args[index] not in _CTEST_CHOICES or index + 1 == len(args):
            remedy = "give -R, -E, -L, -LE, -FA, -FS, -FC or -C, each with a value, as in [-L, gpu]"
            refuse(f"{quoted(args[index])} will not do for ctest; {remedy}", index)
    return args


class CTestSuite(DeviceSuite):
    """The tests that CTest lists in a build folder."""

    kind = "ctest"

    ctest: RelativePath = Field(description="A CMake build folder.")
    args: Annotated[Arguments, AfterValidator(_only_choose_tests)] = Field(
        default=(), description="ctest's options that choose tests, such as [-L, gpu]."
    )


class PytestSuite(Suite):
    """Python tests that run on the agent's host, with a `device` fixture."""

    kind = "pytest"

    pytest: RelativePath = Field(description="A file or a folder of tests.")

    def located_paths(self) -> Iterator[tuple[Location, str]]:
        yield ("pytest",), self.pytest
        yield from super().located_paths()


def _framework_suite(key: str, title: str) -> type[FrameworkSuite]:
    program = Field(alias=key, description=f"A program that uses {title}, or a glob for several.")
    name = f"{key.capitalize()}Suite"
    suite = create_model(
        name, __base__=FrameworkSuite, __doc__=f"{title}'s tests.", program=(RelativePath, program)
    )
    suite.kind = key
    return suite


KINDS: dict[str, type[Suite]] = {
    **{key: _framework_suite(key, framework.title) for key, framework in FRAMEWORKS.items()},
    **{suite.kind: suite for suite in (CTestSuite, CommandSuite, PytestSuite)},
}


def read_suite(given: Any) -> Suite:
    if isinstance(given, Suite):
        return given
    if not isinstance(given, dict):
        refuse(f"must be a mapping (`key: value` lines), with one of {', '.join(KINDS)}")
    keys = {folded(str(typed)): str(typed) for typed in given}
    known = {key for suite in KINDS.values() for key in suite.fields_by_key()}
    if unknown := next((key for key in keys if key not in known), None):
        refuse(f"unknown key {quoted(keys[unknown])}; {suggestion(unknown, sorted(known))}", keys[unknown])
    kinds = [key for key, typed in keys.items() if key in KINDS and given[typed] not in (None, [], ())]
    if len(kinds) != 1:
        refuse(
            f"needs exactly one of {', '.join(KINDS)}, and has {' and '.join(kinds) or 'none'}", *kinds[1:2]
        )
    kind = KINDS[kinds[0]]
    foreign = {key: typed for key, typed in keys.items() if key not in kind.fields_by_key()}
    for key, typed in foreign.items():
        if key not in KINDS and not _is_default(key, given[typed]):
            owners = ", ".join(name for name, suite in KINDS.items() if key in suite.fields_by_key())
            refuse(f"is for {owners} suites, and this is a {kind.kind} suite; remove it", key)
    return kind.model_validate(
        {typed: value for typed, value in given.items() if typed not in foreign.values()}
    )


def _is_default(key: str, value: Any) -> bool:
    """The first release stored and sent each suite with the keys of every kind. A command has them all."""
    plain = {"command": "true"}
    try:
        return CommandSuite.model_validate(plain | {key: value}) == CommandSuite.model_validate(plain)
    except ValidationError:
        return False


AnySuite = Annotated[
    Suite,
    PlainValidator(read_suite, json_schema_input_type=Union[*KINDS.values()]),
    PlainSerializer(
        lambda suite, info: suite.model_dump(mode=info.mode, exclude_defaults=info.exclude_defaults)
    ),
]
