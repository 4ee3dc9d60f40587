"""A run while it goes on: a live display on a terminal, and a few plain lines in a CI log."""

import time
from collections.abc import Sequence
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from testrack.core.harnesses.signature import signature
from testrack.messages.results import Result
from testrack.messages.runs import BuildState, RunReport
from testrack.reports import wording
from testrack.reports.wording import one_line

_COUNT_EVERY_S = 15
_MOST_FAILURES = 50
_MOST_OF_A_CAUSE = 3


class Progress:
    def __init__(self, console: Console | None = None) -> None:
        self._console = console or Console()
        self._spinner = Spinner("dots", "starting")
        self._live = Live(self._spinner, console=self._console, transient=True, refresh_per_second=8)
        self._said: set[str] = set()
        self._causes: list[str | None] = []
        self._counted_at = time.monotonic()

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def update(self, report: RunReport, new_failures: Sequence[Result] = ()) -> None:
        for build in report.builds:
            if build.state is not BuildState.QUEUED:
                self._say_once(f"build {wording.build_line(build)}")
        for result in new_failures:
            self._announce(result)
        if self._console.is_interactive:
            self._live.update(self._display(report))
            return
        if report.waiting:
            self._say_once(f"waiting: {report.waiting}")
        if time.monotonic() - self._counted_at >= _COUNT_EVERY_S and not report.status.is_final:
            self._counted_at = time.monotonic()
            self._say(_status(report))

    def show(self, output: str) -> None:
        self._console.out(wording.plain(output), end="", highlight=False)

    def _announce(self, result: Result) -> None:
        """The summary has them all; a flood here would only push it out of sight."""
        alike = self._causes.count(result.signature)
        is_news = len(self._causes) < _MOST_FAILURES and alike < _MOST_OF_A_CAUSE
        if is_news and result.is_counted and result.verdict not in wording.EXCUSED:
            self._causes.append(result.signature)
            self._say(f"{result.suite}: {result.test} {wording.happened(result)}", "red")

    def _display(self, report: RunReport) -> RenderableType:
        self._spinner.update(text=Text(_status(report)))
        line = Table.grid(padding=(0, 2))
        bar = ProgressBar(total=report.listed or None, completed=sum(report.counts.values()), width=24)
        line.add_row(self._spinner, bar)
        return Group(line, Text(f"  waiting: {one_line(report.waiting)}", "dim")) if report.waiting else line

    def _say_once(self, line: str) -> None:
        if (gist := signature(line)) not in self._said:
            self._said.add(gist)
            self._say(line)

    def _say(self, line: str, style: str = "") -> None:
        self._console.print(Text(one_line(line), style), soft_wrap=True)


def _status(report: RunReport) -> str:
    if report.listed:
        done = min(sum(report.counts.values()), report.listed)
        return f"{done:,} of {wording.plural(report.listed, 'test')}: {wording.counted(report.counts)}"
    building = [build.name for build in report.builds if build.state is BuildState.RUNNING]
    return f"building {', '.join(building)}" if building else f"run {report.id} is {report.status}"
