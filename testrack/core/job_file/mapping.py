"""The base of every mapping that people write by hand, and how its checks say no."""

import difflib
from collections.abc import Collection
from functools import cache
from typing import Any, NoReturn

from pydantic import ConfigDict, ValidationError, model_validator
from pydantic.fields import FieldInfo
from pydantic_core import PydanticCustomError

from testrack.core.record import Record

Location = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""

_QUOTED_CHARS = 200
_LISTED_CHOICES = 30


class YamlMapping(Record):
    """Keys may have any letter case, unknown ones are refused, and one without a value takes its default."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    @classmethod
    @cache
    def fields_by_key(cls) -> dict[str, FieldInfo]:
        return {field.alias or name: field for name, field in cls.model_fields.items()}

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        values = {}
        for typed, value in given.items():
            key = folded(str(typed))
            if key not in (known := cls.fields_by_key()):
                refuse(f"unknown key {quoted(str(typed))}; {suggestion(key, known)}", str(typed))
            if key in values:
                refuse(f"duplicate key {quoted(typed)}; keep one of the two", typed)
            values[key] = value
        return {key: value for key, value in values.items() if value is not None}

    def _one_of(self, *keys: str) -> str:
        """The one of `keys` that is given."""
        given = [key for key in keys if getattr(self, key)]
        if len(given) != 1:
            found = " and ".join(given) or "none"
            refuse(f"needs exactly one of {', '.join(keys)}, and has {found}", *given[1:2])
        return given[0]


def refuse(message: str, *location: str | int) -> NoReturn:
    """Fail the validation of the current value, or of what lies at `location` inside it."""
    error = PydanticCustomError("refused", "{message}", {"message": message})
    raise ValidationError.from_exception_data(
        "YamlMapping", [{"type": error, "loc": location, "input": None}]
    )


def folded(word: str) -> str:
    return word.strip().lower()


def quoted(text: str) -> str:
    """Short, and with invisible characters spelled out."""
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text[:_QUOTED_CHARS])
    return f'"{shown}..."' if len(text) > _QUOTED_CHARS else f'"{shown}"'


def suggestion(word: str, choices: Collection[str], otherwise: str = "check the spelling") -> str:
    """The remedy for a word that is not among the choices."""
    if close := closest(word, choices):
        return f"did you mean {quoted(close)}?"
    return f"choose from {', '.join(choices)}" if 0 < len(choices) <= _LISTED_CHOICES else otherwise


def closest(word: str, choices: Collection[str]) -> str | None:
    spellings = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word[:_QUOTED_CHARS].lower(), spellings, n=1)
    return spellings[close[0]] if close else None
