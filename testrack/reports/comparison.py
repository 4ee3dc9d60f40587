"""What `testrack compare` says of two runs."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from testrack.core.outcomes import Outcome, Verdict
from testrack.messages.runs import MetricKind, Status
from testrack.messages.sections import Phrase, Row, Section
from testrack.reports import wording
from testrack.reports.matching import ComparedResult, ComparedRun, Name, Pair, match
from testrack.reports.metrics import by_name, label

_LEAST_CHANGE = 1.03
"""A smaller one is called neither better nor worse."""
_MOST_ERRORS = 3
_METRICS = "Metrics, as second over first (a ratio of single runs is no significance test)"
_FAILING, _PASSING, _OTHERWISE = "newly failing", "newly passing", "otherwise changed"

T = TypeVar("T")


class _Change(NamedTuple):
    pair: Pair
    metric: str
    ratio: float | None
    finding: str
    size: float
    """The same for a doubling as for a halving."""


class Comparison:
    def __init__(self, first: ComparedRun, second: ComparedRun, most: int | None) -> None:
        """`most` is how many rows a table may have."""
        self._first, self._second, self._most = first, second, most
        self._found = found = match(first, second)
        self._gpus = first.gpus | second.gpus
        self._about = ("Test", "GPU") if len(self._gpus) > 1 and not found.is_across_gpus else ("Test",)
        self._changed: dict[str, list[Pair]] = {_FAILING: [], _PASSING: [], _OTHERWISE: []}
        self._same = 0
        for pair in found.pairs:
            if pair.first.is_counted or pair.second.is_counted:  # Else a command only repeats its cases.
                if how := _how_changed(pair.first, pair.second):
                    self._changed[how].append(pair)
                self._same += not how
        self._alone = {
            f"only in the {side}": [(name, entry) for name, entry in tests if entry.is_counted]
            for side, tests in (("first", found.only_first), ("second", found.only_second))
        }

    @property
    def status(self) -> Status:
        """`passed` only if all of the first side was compared."""
        if self._changed[_FAILING]:
            return Status.FAILED
        is_whole = self._found.pairs and not (self._found.only_first or self._found.apart)
        return Status.PASSED if is_whole else Status.ERROR

    def totals(self) -> str:
        counts = {how: len(each) for how, each in self._changed.items()}
        counts |= {how: len(each) for how, each in self._alone.items()}
        counts |= {"on different GPUs": len(self._found.apart), "with the same outcome": self._same}
        said = ", ".join(f"{count:,} {how}" for how, count in counts.items() if count) or "no results"
        return said if self._found.pairs else f"Nothing could be compared: {said}"

    def sections(self) -> Iterator[Section]:
        yield Section.of("First", _described(self._first))
        yield Section.of("Second", _described(self._second))
        if notices := list(self._notices()):
            yield Section.of("Notices", notices)
        for how, pairs in self._changed.items():
            columns = (*self._about, "First", "Second", "Message")
            yield from self._table(how.capitalize(), columns, pairs, lambda e: by_name(e.name), self._pair)
        for how, tests in self._alone.items():
            yield from self._table(
                how.capitalize(),
                (*self._about, "Outcome"),
                tests,
                lambda each: (each[1].rank, by_name(each[0])),
                lambda each: (*self._named(*each), _outcome(each[1])),
            )
        yield from self._table(
            "On different GPUs, so not compared",
            ("Test", "First", "Second"),
            self._found.apart,
            lambda each: (min(entry.rank for entry in each[2]), by_name(each[0])),
            lambda each: (wording.full_name(*each[0]), self._on_gpus(each[1]), self._on_gpus(each[2])),
        )
        yield from self._table(
            _METRICS,
            (*self._about, "Metric", "First", "Second", "Ratio", ""),
            [change for pair in self._found.pairs for change in self._changes(pair)],
            lambda each: (each.finding != "worse", -each.size),
            self._change,
        )

    def _table(
        self,
        title: str,
        columns: Sequence[str],
        of: list[T],
        key: Callable[[T], Any],
        row: Callable[[T], Row],
    ) -> Iterator[Section]:
        if shown := heapq.nsmallest(self._most or len(of), of, key):
            yield Section.of(title, map(row, shown), columns=columns, more=len(of) - len(shown))

    def _notices(self) -> Iterator[str]:
        first, second = self._first, self._second
        if self._found.is_across_gpus:
            [one], [other] = first.gpus, second.gpus
            yield f"The sides share no GPU, so {one} is compared with {other}."
        elif first.gpus and second.gpus and first.gpus.keys().isdisjoint(second.gpus):
            yield "The sides share no GPU. To compare one GPU with another, run on each with --device."
        if first.report.job != second.report.job:
            yield "The sides are runs of different jobs."

    def _gpu(self, entry: ComparedResult) -> str:
        is_plain = sum(gpu.driver == entry.gpu.driver for gpu in self._gpus) == 1
        return entry.gpu.driver if is_plain else entry.gpu.model

    def _named(self, name: Name, entry: ComparedResult, group: str = "") -> Row:
        test = wording.full_name(*name) + (f" [{group}]" if group else "")
        return (test, self._gpu(entry))[: len(self._about)]

    def _on_gpus(self, entries: Sequence[ComparedResult]) -> str:
        return ", ".join(f"{_outcome(entry).text} on {self._gpu(entry)}" for entry in entries)

    def _pair(self, pair: Pair) -> Row:
        name, group, first, second = pair
        return *self._named(name, first, group), _outcome(first), _outcome(second), second.message

    def _declared(self, suite: str) -> dict[str, MetricKind]:
        return self._first.report.metrics.get(suite, {}) | self._second.report.metrics.get(suite, {})

    def _changes(self, pair: Pair) -> Iterator[_Change]:
        for metric in pair.first.metrics | pair.second.metrics:
            old, new = pair.first.metrics.get(metric), pair.second.metrics.get(metric)
            if old is None or new is None:
                yield _Change(pair, metric, None, "", 0)
                continue
            ratio = new / old if old > 0 and new >= 0 else None
            size = abs(math.log(ratio)) if ratio else 0 if old == new else math.inf
            kind, finding = self._declared(pair.name[0]).get(metric), ""
            if kind and size >= math.log(_LEAST_CHANGE) and not (pair.first.fails or pair.second.fails):
                finding = "better" if (new < old) == (kind.better == "lower") else "worse"
            yield _Change(pair, metric, ratio, finding, size)

    def _change(self, change: _Change) -> Row:
        (name, group, first, second), metric, ratio, finding, _ = change
        values = (
            wording.number(each.metrics[metric]) + " (failed)" * each.fails if metric in each.metrics else ""
            for each in (first, second)
        )
        return (
            *self._named(name, first, group),
            label(metric, self._declared(name[0])),
            *values,
            "" if ratio is None else wording.ratio(ratio),
            wording.finding(finding),
        )


def _how_changed(first: ComparedResult, second: ComparedResult) -> str | None:
    if (first.outcome, first.category) == (second.outcome, second.category):
        return None
    if first.category == Outcome.PASSED and second.fails:
        return _FAILING
    return _PASSING if first.fails and second.category == Outcome.PASSED else _OTHERWISE


def _outcome(entry: ComparedResult) -> Phrase:
    is_qualified = entry.fails and entry.category != Verdict.NEW
    verdict = f" ({wording.CATEGORIES[entry.category]})" if is_qualified else ""
    return Phrase(text=wording.outcome(entry.outcome) + verdict, state=entry.category)


def _described(side: ComparedRun) -> Iterator[Row | str]:
    report = side.report
    facts = (f"run {report.id} of {report.job}", wording.source(report), wording.moment(report.created_at))
    yield f"{side.name}: " * bool(side.name) + "; ".join(filter(None, facts))
    yield Phrase(text=report.status, state=report.status), f": {wording.totals(report)}"
    yield from (wording.one_line(error, 200) for error in report.errors[:_MOST_ERRORS])
    for gpu, versions in sorted(side.gpus.items()):
        yield f"on {gpu.model}, {gpu.driver} {' and '.join(sorted(versions))}"
