"""`testrack expect`."""

from datetime import date
from pathlib import Path
from typing import Annotated

import yaml
from pydantic import ValidationError
from typer import Argument

from testrack.cli.options import DEFAULT_OUT, say
from testrack.core.errors import InputError
from testrack.core.record import Record
from testrack.messages.results import Result
from testrack.server.verdicts.proposals import propose


class _ResultsFile(Record):
    results: tuple[Result, ...]


def expect(
    results: Annotated[
        Path, Argument(exists=True, help="A results folder, or its results.json.")
    ] = DEFAULT_OUT,
) -> None:
    """Print expectations that would cover a run's failures, to edit and add to a job."""
    path = results / "results.json" if results.is_dir() else results
    try:
        found = _ResultsFile.model_validate_json(path.read_text("utf-8-sig")).results
    except (OSError, UnicodeError, ValidationError):
        raise InputError(f"{path} is not the results.json of a run") from None
    entries = [entry.model_dump(exclude_defaults=True) for entry in propose(found, date.today())]
    if entries:
        print(yaml.safe_dump(entries, sort_keys=False, allow_unicode=True), end="")
    else:
        say("No failure of this run needs an expectation.")
