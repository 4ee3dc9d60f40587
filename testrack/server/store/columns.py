"""Column types for records."""

import json
from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import BigInteger, Dialect, Enum, Integer, Text, TypeDecorator

from testrack.core.errors import InputError

# SQLite numbers rows by itself only in a column that is called INTEGER, which holds 64 bits there.
BigId = BigInteger().with_variant(Integer, "sqlite")


class Json(TypeDecorator[Any]):
    """A value of type `shape`, as JSON text. Values are shared between rows: replace one, never alter it."""

    impl = Text
    cache_ok = True

    def __init__(self, shape: Any, *, remember: int = 0, compact: bool = False) -> None:
        """`remember` is how many parsed values to keep; `compact` leaves out fields at their default."""
        super().__init__()
        self.shape, self.remember, self.compact = shape, remember, compact

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.shape)

    @cached_property
    def _parse(self) -> Callable[[str], Any]:
        return lru_cache(self.remember)(self._adapter.validate_json)

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        if value is None:
            return None
        return self._adapter.dump_json(value, exclude_defaults=self.compact).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        if value is None:
            return None
        try:
            return self._parse(value)
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"]))
            return _Outdated(self.shape, value, f"{where}: {fault['msg']}".removeprefix(": "))


class _Outdated:
    """Stands in for a record that holds a job which this release refuses, so that its run still opens.

    The fields that are still valid can be read.
    """

    def __init__(self, shape: Any, text: str, reason: str) -> None:
        self._fields = getattr(shape, "model_fields", {})
        self._text = text
        self.refusal = f"an older release stored this run's job, and this one refuses it: {reason}"

    def __getattr__(self, name: str) -> Any:
        with suppress(KeyError, ValueError):
            field = self._fields[name]
            value = json.loads(self._text).get(field.alias or name, field.default)
            return TypeAdapter(field.annotation).validate_python(value)
        raise InputError(self.refusal)


def require_readable(*records: object) -> None:
    """Raise if this release refuses one of these stored values."""
    for record in records:
        if isinstance(record, _Outdated):
            raise InputError(record.refusal)


def word(choices: type[StrEnum]) -> Enum:
    """An enumeration stored as its values, with no constraint, so that adding one needs no migration."""
    return Enum(choices, native_enum=False, length=32, values_callable=lambda members: [*map(str, members)])
