"""Recording what was typed, for the commands that a report offers."""

import os
from collections.abc import Mapping
from pathlib import Path

from testrack.cli.connecting import Farm
from testrack.cli.experiment import Experiment
from testrack.messages.runs import Invocation

Given = Mapping[str, str | float | list[str] | None]
"""Values by option. A switch has a bool, and an option that can be repeated a list."""


def command_for(job: Path, farm: Farm, experiment: Experiment) -> tuple[str, ...]:
    # A path loses its leading `./`, and must not then be taken for an option.
    path = f"./{job}" if str(job).startswith("-") else str(job)
    return ("testrack", "run", path, *farm.flags(), *experiment.flags())


def invocation_of(verb: str, choice: Given, options: Given, out: Path) -> Invocation:
    return Invocation(
        verb=verb,
        choice=_words(choice),
        options=_words(options),
        out=as_text(out),
        folder=as_text(Path.cwd()),
    )


def as_text(path: Path) -> str:
    """JSON cannot hold every name that a folder can have."""
    return os.fsencode(path).decode(errors="replace")


def _words(given: Given) -> tuple[str, ...]:
    words: list[str] = []
    for option, value in given.items():
        if isinstance(value, list):
            words += [word for each in value for word in (option, each)]
        elif isinstance(value, bool):
            words += [option] if value else []
        elif value is not None:
            words += [option, str(value)]
    return tuple(words)
