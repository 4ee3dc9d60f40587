"""Reading `results.json` back."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from testrack.core.errors import InputError
from testrack.messages.results import Result
from testrack.messages.runs import RunReport

NAME = "results.json"

T = TypeVar("T")


class ResultsFile(RunReport):
    results: tuple[Result, ...]


def read(place: Path, take: Callable[[RunReport, Iterable[Result]], T]) -> T:
    """`place` is the file or its folder. An editor or a shell may have changed the file's encoding."""
    path = place / NAME if place.is_dir() else place
    try:
        data = path.read_bytes()
        if (encoding := json.detect_encoding(data)) != "utf-8":
            data = data.decode(encoding).encode()
        with suppress(ValueError):
            return take(*_by_line(data))
        whole = ResultsFile.model_validate_json(data)
        return take(whole.model_copy(update={"results": ()}), whole.results)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeError:
        why = "it is not text"
    except ValidationError as error:
        faults = {".".join(map(str, each["loc"])): each["msg"] for each in error.errors(include_input=False)}
        if "format" in faults:
            raise InputError(f"{path} has a format that this release of Testrack cannot read") from None
        why = ": ".join(filter(None, next(iter(faults.items()))))
    raise InputError(f"{path} is not the {NAME} of a run ({why})")


def _by_line(data: bytes) -> tuple[RunReport, Iterator[Result]]:
    """As Testrack writes the file, each result has a line, so a large one takes little memory."""
    head, *lines, end = data.splitlines()
    if not head.endswith(b'"results":[') or end != b"]}":
        raise ValueError("it is laid out in another way")
    results = (Result.model_validate_json(line.removesuffix(b",")) for line in lines)
    return RunReport.model_validate_json(head + end), results
