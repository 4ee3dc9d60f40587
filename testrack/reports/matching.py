"""Two runs' results, matched like with like: by suite, test and GPU."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from testrack.core.devices import Gpu
from testrack.core.outcomes import Outcome, Verdict
from testrack.messages.results import Result
from testrack.messages.runs import RunReport
from testrack.reports.wording import CATEGORIES, one_line

Name = tuple[str, str]
"""A suite and a test."""


class ComparedResult(NamedTuple):
    """What a comparison needs of a result."""

    gpu: Gpu
    group: str
    outcome: Outcome
    category: str
    message: str
    metrics: dict[str, float]
    is_counted: bool

    @property
    def fails(self) -> bool:
        """Whether or not something excuses it."""
        return self.category not in (Outcome.PASSED, Outcome.SKIPPED, Verdict.INFRA)

    @property
    def rank(self) -> tuple[bool, int]:
        """The gravest sorts first."""
        return not self.fails, list(CATEGORIES).index(self.category)


class ComparedRun:
    def __init__(self, name: str, report: RunReport, results: Iterable[Result]) -> None:
        self.name, self.report = name, report
        self.tests: dict[Name, dict[Gpu, list[ComparedResult]]] = {}
        self.gpus: dict[Gpu, set[str]] = {}
        """With the versions of their drivers."""
        for each in results:
            gpu, message = Gpu.of(each), one_line(each.message, 100) if each.message else ""
            entry = ComparedResult(
                gpu, each.group, each.outcome, each.category, message, each.metrics, each.is_counted
            )
            self.tests.setdefault((each.suite, each.test), {}).setdefault(gpu, []).append(entry)
            self.gpus.setdefault(gpu, set()).add(each.driver_version)


class Pair(NamedTuple):
    name: Name
    group: str
    """Empty unless it tells this pair from another of the same test and GPU."""
    first: ComparedResult
    second: ComparedResult


@dataclass
class Matching:
    is_across_gpus: bool
    """Each side has one GPU, and they differ."""
    pairs: list[Pair] = field(default_factory=list)
    only_first: list[tuple[Name, ComparedResult]] = field(default_factory=list)
    only_second: list[tuple[Name, ComparedResult]] = field(default_factory=list)
    apart: list[tuple[Name, list[ComparedResult], list[ComparedResult]]] = field(default_factory=list)
    """Tests that both sides have, but on no common GPU."""


def match(first: ComparedRun, second: ComparedRun) -> Matching:
    found = Matching(len(first.gpus) == len(second.gpus) == 1 and first.gpus.keys() != second.gpus.keys())
    for name in first.tests | second.tests:
        old, new = first.tests.get(name, {}), second.tests.get(name, {})
        if found.is_across_gpus:
            new = dict(zip(first.gpus, new.values(), strict=False))
        if old and new and old.keys().isdisjoint(new):
            found.apart.append((name, [*map(_merged, old.values())], [*map(_merged, new.values())]))
            continue
        for gpu in old | new:
            if gpu not in new:
                found.only_first.append((name, _merged(old[gpu])))
            elif gpu not in old:
                found.only_second.append((name, _merged(new[gpu])))
            else:
                found.pairs += _pairs(name, old[gpu], new[gpu])
    return found


def _pairs(name: Name, old: Sequence[ComparedResult], new: Sequence[ComparedResult]) -> Iterator[Pair]:
    """A test can have several results on one GPU, from like devices or from builds for two platforms."""
    if len(old) > 1 or len(new) > 1:
        shared = {each.group for each in old} & {each.group for each in new}
        for group in sorted(shared):
            yield Pair(name, group, *(_merged([e for e in side if e.group == group]) for side in (old, new)))
        others = [[each for each in side if each.group not in shared] for side in (old, new)]
        if not any(others):
            return
        old, new = others[0] or old, others[1] or new
    yield Pair(name, "", _merged(old), _merged(new))


def _merged(entries: Sequence[ComparedResult]) -> ComparedResult:
    """The gravest outcome, and the median of each metric."""
    if len(entries) == 1:
        return entries[0]
    names = dict.fromkeys(name for each in entries for name in each.metrics)
    metrics = {name: median(each.metrics[name] for each in entries if name in each.metrics) for name in names}
    return min(entries, key=lambda each: each.rank)._replace(metrics=metrics)
