"""`testrack compare`."""

import os
import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from testrack.cli.connecting import for_reading
from testrack.cli.options import RunsFrom
from testrack.client import Client
from testrack.core.errors import InputError
from testrack.core.wire.client import NotFoundError
from testrack.messages.runs import Status
from testrack.reports.console import print_sections

if TYPE_CHECKING:
    from testrack.reports.matching import ComparedRun

_MOST_ROWS = 30
_RUN = re.compile(r"[1-9][0-9]{0,17}")


def compare(
    first: Annotated[
        str, Argument(metavar="RESULTS", help="A results folder, its results.json, or a run's number.")
    ],
    second: Annotated[str, Argument(metavar="RESULTS", help="What to compare with it, in the same way.")],
    server: RunsFrom = None,
    every_row: Annotated[bool, Option("--all", help=f"Show more than {_MOST_ROWS} rows of a table.")] = False,
) -> None:
    """Set two runs side by side. Exits 1 if a test that passed in the first fails in the second."""
    from testrack.reports.comparison import Comparison

    with ExitStack() as stack:
        connect = cache(lambda: stack.enter_context(for_reading(server)))
        comparison = Comparison(
            _side(first, connect), _side(second, connect), None if every_row else _MOST_ROWS
        )
    print_sections(comparison.sections(), comparison.status, comparison.totals())
    raise Exit(int(comparison.status is Status.FAILED))


def _side(name: str, connect: Callable[[], Client]) -> "ComparedRun":
    from testrack.reports import results_file
    from testrack.reports.matching import ComparedRun

    if _RUN.fullmatch(name) and not Path(name, results_file.NAME).exists():
        try:
            report = connect().report(int(name))
        except NotFoundError:
            raise InputError(
                f"there is no run {name}; `testrack runs list` shows those that there are"
            ) from None
        if not report.status.is_final:
            raise InputError(f"run {name} is {report.status}; compare it when it has ended")
        return ComparedRun("", report, connect().results(report.id))
    if not (name and os.path.exists(name)):  # noqa: PTH110 (Path.exists raises on too long a name)
        raise InputError(f'"{name}" is neither a results folder, a {results_file.NAME}, nor a run\'s number')
    return results_file.read(Path(name), partial(ComparedRun, name))
