"""A run's metrics as a table, with its GPUs side by side."""

import heapq
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from testrack.core.devices import Gpu
from testrack.messages.results import Result
from testrack.messages.runs import MetricKind, RunReport
from testrack.messages.sections import Phrase, Row, Section
from testrack.reports import wording

_MOST_SIDE_BY_SIDE = 6
_DIGITS = re.compile(r"([0-9]{1,18})")


class _Reading(NamedTuple):
    value: float
    result: int
    has_failed: bool


class Metrics:
    def __init__(self) -> None:
        self._tests: dict[tuple[str, str], dict[str, dict[Gpu, list[_Reading]]]] = {}
        """By suite and test, then by metric."""
        self.unread = 0
        """Results that have metrics, and were too many to add."""

    def add(self, result: Result) -> None:
        if not result.metrics:
            return
        gpu, by_metric = Gpu.of(result), self._tests.setdefault((result.suite, result.test), {})
        for name, value in result.metrics.items():
            reading = _Reading(value, result.id, result.outcome.is_failure)
            by_metric.setdefault(name, {}).setdefault(gpu, []).append(reading)

    def section(self, report: RunReport, most: int) -> Section:
        every = [by_gpu for by_metric in self._tests.values() for by_gpu in by_metric.values()]
        gpus = sorted({gpu for by_gpu in every for gpu in by_gpu})
        is_wide = len(gpus) <= _MOST_SIDE_BY_SIDE
        rows: list[Row] = []
        for suite, test in heapq.nsmallest(most, self._tests, key=by_name):
            for name, by_gpu in self._tests[suite, test].items():
                about = (wording.full_name(suite, test), label(name, report.metrics.get(suite, {})))
                if is_wide:
                    rows.append((*about, *(_cell(report.id, by_gpu.get(gpu, ())) for gpu in gpus)))
                else:
                    rows += [(*about, str(gpu), _cell(report.id, by_gpu[gpu])) for gpu in sorted(by_gpu)]
        headings = [f"{gpu.driver}\n{gpu.model}" for gpu in gpus] if is_wide else ["GPU", "Value"]
        total, shown = len(every) if is_wide else sum(map(len, every)), rows[:most]
        unread = f", apart from those of {wording.plural(self.unread, 'result')}" if self.unread else ""
        columns = ("Test", "Metric", *headings)
        return Section.of(f"Metrics{unread}", shown, columns=columns, more=total - len(shown))


def by_name(names: Iterable[str]) -> list[list[str | int]]:
    """A key that sorts `Copy/64` before `Copy/512`."""
    parts = map(_DIGITS.split, names)
    return [[int(part) if place % 2 else part for place, part in enumerate(each)] for each in parts]


def label(name: str, declared: Mapping[str, MetricKind]) -> str:
    return f"{name} ({kind.unit})" if (kind := declared.get(name)) and kind.unit else name


def _cell(run: int, readings: Sequence[_Reading]) -> Phrase:
    """Like devices that each ran the test give a range."""
    if not readings:
        return Phrase(text="")
    text = " to ".join(dict.fromkeys(wording.number(each.value) for each in (min(readings), max(readings))))
    if failed := next((each for each in readings if each.has_failed), None):
        return Phrase(text=f"{text} (failed)", run=run, result=failed.result, state="failed")
    return Phrase(text=text, run=run, result=readings[0].result)
