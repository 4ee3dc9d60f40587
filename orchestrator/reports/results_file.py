"""Reading `results.json` back."""

import json
from pathlib import Path

from pydantic import ValidationError

from jobs.errors import InputError
from orchestrator.messages.results import Result
from orchestrator.messages.runs import RunReport

NAME = "results.json"


class ResultsFile(RunReport):
    results: tuple[Result, ...]


def read(place: Path) -> ResultsFile:
    """`place` is the file or its folder. An editor or a shell may have changed the file's encoding."""
    path = place / NAME if place.is_dir() else place
    try:
        data = path.read_bytes()
        encoding = json.detect_encoding(data)
        return ResultsFile.model_validate_json(data if encoding == "utf-8" else data.decode(encoding))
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
