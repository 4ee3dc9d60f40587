"""Turns a YAML file into a model, or into errors that give file, line and remedy."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from pydantic import BaseModel, ValidationError

from testrack.core.errors import InputError
from testrack.core.job_file.mapping import Location, folded, quoted, suggestion
from testrack.core.job_file.nodes import MAX_FILE_BYTES, Node

Model = TypeVar("Model", bound=BaseModel)

_SHOWN_ERRORS = 10
_EXPECTED = {
    "bool": "true or false",
    "date": "a date, written like 2030-01-31",
    "dict": "a mapping (`key: value` lines)",
    "model": "a mapping (`key: value` lines)",
    "float": "a number, written like 0.5",
    "int": "a whole number",
    "string": "text (in quotes, if it is empty or null, or holds { } [ ] or a colon)",
}
"""By the first word of pydantic's error type."""


def read_file(path: Path) -> bytes:
    """Enough of the file to tell whether it is over the limit."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give the path of a YAML file") from None


def validated(root: Node, model: type[Model]) -> Model:
    """Derive the model from `Section` to have its keys checked."""
    needed = [key for key, field in model.model_fields.items() if field.is_required()]
    if root.value is None and needed:
        root.refuse(f"the file is empty; give at least {' and '.join(needed)}")
    try:
        return model.model_validate(root.plain() or {})
    except ValidationError as error:
        problems = error.errors()[:_SHOWN_ERRORS]
    lines = (_located(root, problem["loc"], _explained(problem)) for problem in problems)
    raise InputError("\n".join(lines))


def refuse_at(root: Node, location: Location, message: str) -> NoReturn:
    raise InputError(_located(root, location, message))


def _located(node: Node, location: Location, message: str) -> str:
    """Steps that the file lacks are passed over: a short form, or a missing key, has fewer than the model."""
    trail = ""
    for step in location:
        if isinstance(node.value, list) and isinstance(step, int) and step < len(node.value):
            node, trail = node.value[step], f"{trail}[{step}]"
        elif isinstance(node.value, dict) and isinstance(step, str):
            keys = [step] if step in node.value else [key for key in node.value if folded(key) == step]
            if keys:
                node, trail = node.value[keys[0]], f"{trail}.{quoted(keys[0])[1:-1]}"
    return node.says(f"{trail.removeprefix('.')}: {message}" if trail else message)


def _explained(problem: Mapping[str, Any]) -> str:
    kind, found = problem["type"], _described(problem["input"])
    if kind == "refused":
        return str(problem["msg"])
    if kind == "value_error":
        return str(problem["ctx"]["error"])
    if kind == "missing":
        return f'the key "{problem["loc"][-1]}" is missing or has no value; add it'
    if kind in ("literal_error", "enum"):
        choices = re.findall(r"'(.*?)'", problem["ctx"]["expected"])
        return f"cannot be {found}; {suggestion(str(problem['input']), choices)}"
    expected = _EXPECTED.get(kind.partition("_")[0])
    if expected and re.search("type|parsing|from", kind):
        return f"must be {expected}, not {found}"
    return f"{re.sub(r'^[A-Z][a-z]+ should', 'must', problem['msg'])}, not {found}"


def _described(value: object) -> str:
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, list):
        return "a list"
    return "an empty value" if value is None else quoted(str(value))
