"""The types of a job's values. Each takes what people type, and also what it gives."""

import re
from collections.abc import Sized
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetPydanticSchema,
    StringConstraints,
    WithJsonSchema,
)

from testrack.core.job_file.mapping import folded, quoted, refuse

T = TypeVar("T")

MAX_DURATION_DAYS = 365
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_BYTES = {
    "b": 1,
    **{f"{prefix}b": 1000**power for power, prefix in enumerate("kmgt", start=1)},
    **{f"{prefix}ib": 1024**power for power, prefix in enumerate("kmgt", start=1)},
}
_NUMBER = r"[0-9]{1,20}(?:\.[0-9]{1,20})?"


def _no_nul(text: str) -> str:
    if "\0" in text:
        refuse(f"{quoted(text)} holds a NUL character, which no program can be given; remove it")
    return text


def _not_empty(value: Sized) -> Sized:
    if not value:
        refuse("is empty; give a value")
    return value


def shaped(pattern: str, remedy: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            refuse(f"{quoted(text)} will not do; {remedy}")
        return text

    return AfterValidator(check)


def _amount(text: str, units: dict[str, Any], examples: str) -> float:
    """The sum of numbers with units, as in `1h30m`, or a bare number."""
    term = rf"({_NUMBER})\s*([a-z]+)\s*"
    if re.fullmatch(_NUMBER, folded(text)):
        return float(text)
    terms = re.findall(term, folded(text)) if re.fullmatch(f"(?:{term})+", folded(text)) else []
    if not terms or any(unit not in units for _, unit in terms):
        refuse(f"{quoted(text)} is not {examples}")
    return float(sum(float(number) * units[unit] for number, unit in terms))


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return _amount(value, _SECONDS, "a duration; write it like 500ms, 60s, 2m or 1h30m")


def _plausible_duration(seconds: float) -> float:
    if not 0 < seconds <= MAX_DURATION_DAYS * _SECONDS["d"]:
        refuse(f"must be longer than 0s, and at most {MAX_DURATION_DAYS}d")
    return seconds


def _bytes(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return round(_amount(value, _BYTES, "a size; write it like 512MiB, 6GiB or 8GB"))


def relative_path(text: str) -> str:
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts:
        refuse(
            f"{quoted(text)} is outside the source; write a path relative to it, without `..`, "
            "or give it a name under the job's `inputs`"
        )
    return str(path)


def _regex(text: str) -> str:
    # Python compiles grep's classes, but to something that never matches what was meant.
    if posix := re.search(r"\[:[a-z]+:\]", text):
        refuse(rf"Python's regular expressions have no {posix[0]}; write \d, \w, \s or a range like [a-z]")
    try:
        re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        refuse(f"{quoted(text)} is not a regular expression ({error}); put \\ before a literal ( [ * + or ?")
    return text


def _not_a_shell_line(value: Any) -> Any:
    if isinstance(value, str) and len(value.split()) > 1:
        refuse(f"{quoted(value)} is not split at spaces; write a list of arguments, as in [sh, -c, 'a b']")
    return value


def _starts_with_a_program(command: tuple[str, ...]) -> tuple[str, ...]:
    if command and not command[0].strip():
        refuse("starts with an empty word; name a program")
    if command and "/" not in command[0]:  # A path may hold spaces.
        _not_a_shell_line(command[0])
    return command


def _or_one_item(array: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [array["items"], array]}


NotEmpty = AfterValidator(_not_empty)
AnyCase = BeforeValidator(lambda value: folded(value) if isinstance(value, str) else value)

Many = Annotated[
    tuple[T, ...],
    Field(fail_fast=True),
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    GetPydanticSchema(get_pydantic_json_schema=lambda schema, handler: _or_one_item(handler(schema))),
]
"""A list, or one value in its place."""

_AsTyped = WithJsonSchema({"type": ["string", "number", "boolean"]})
_NumberOrUnits = WithJsonSchema({"type": ["number", "string"]})

Text = Annotated[str, AfterValidator(_no_nul), _AsTyped]
Word = Annotated[str, StringConstraints(strip_whitespace=True), AfterValidator(_no_nul), NotEmpty, _AsTyped]
LowerWord = Annotated[Word, AnyCase]
Name = Annotated[
    Word,
    shaped(
        r"(?a)\w[\w.-]{0,63}",
        "a name has up to 64 ASCII letters, digits and _ . -, and starts with no . or -",
    ),
]
Identifier = Annotated[Word, shaped(r"(?a)(?!\d)\w+", "use letters, digits and _, and start with no digit")]
RelativePath = Annotated[Word, AfterValidator(relative_path)]
HostPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
Regex = Annotated[Text, NotEmpty, AfterValidator(_regex)]
Arguments = Annotated[Many[Text], BeforeValidator(_not_a_shell_line)]
Command = Annotated[Arguments, AfterValidator(_starts_with_a_program)]
Duration = Annotated[float, BeforeValidator(_seconds), AfterValidator(_plausible_duration), _NumberOrUnits]
"""Seconds."""
Size = Annotated[int, BeforeValidator(_bytes), _NumberOrUnits]
"""Bytes."""
