"""The numbers in results: metrics, durations and peaks of GPU memory."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Text, select, type_coerce

from testrack.core.errors import InputError
from testrack.core.outcomes import Outcome
from testrack.core.record import Record
from testrack.server.store.columns import Json
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Group, Result, Run
from testrack.server.store.views.history import SIGHTED, History, Sighting, sighting
from testrack.server.store.views.occasions import Occasion
from testrack.server.store.views.present import Present
from testrack.server.store.views.rankings import named

_MOST_RESULTS = 2000


class Quantity(NamedTuple):
    name: str
    unit: str = ""
    """Only Testrack's own have one, so that no metric can be taken for them."""


DURATION, PEAK_MEMORY = Quantity("Duration", "s"), Quantity("Peak GPU memory", "B")
Numbers = dict[Quantity, float]
Name = tuple[str, str]
"""A suite and a test."""


class Quantities(NamedTuple):
    quantities: dict[Name, list[Quantity]]
    """By suite, and then in the order in which the tests ran."""
    is_cut: bool


class Series(NamedTuple):
    run_ids: list[int]
    sightings: dict[Name, list[Sighting]]
    numbers: dict[int, Numbers]
    """By result."""


class _Use(Record):
    peak_memory_bytes: int = 0


class _Attempt(Record):
    hot: bool = False


class _Measured(Record):
    """A judgement's numbers, which are read several times faster than all of it."""

    outcome: Outcome
    duration_s: float = 0
    metrics: dict[str, float | None] = {}
    gpu_use: _Use | None = None
    attempts: tuple[_Attempt, ...] = ()

    @property
    def numbers(self) -> Numbers:
        """A time or a peak of zero was not measured."""
        has_run = self.outcome is Outcome.PASSED or self.outcome.is_failure
        is_timed = has_run and not any(attempt.hot for attempt in self.attempts)
        own = {
            DURATION: is_timed and self.duration_s,
            PEAK_MEMORY: self.gpu_use and self.gpu_use.peak_memory_bytes,
        }
        metrics = {Quantity(name): value for name, value in self.metrics.items() if value is not None}
        return metrics | {quantity: value for quantity, value in own.items() if value}


_MEASURED = type_coerce(Result.judgement, Json(_Measured)).label("measured")


def of_results(db: Transaction, result_ids: Sequence[int]) -> dict[int, Numbers]:
    rows = db.execute(select(Result.id, _MEASURED).where(Result.id.in_(result_ids)))
    return {result_id: measured.numbers for result_id, measured in rows}


def units(db: Transaction, suite: str, of: History) -> Mapping[str, str]:
    """By metric, as the suite last declared them."""
    with suppress(InputError):  # An older release stored a job that this one refuses.
        if run_id := max((track.sightings[-1].run.id for track in of.tracks.values()), default=None):
            return db.get_one(Run, run_id).submission.job.suites[suite].metric_units
    return {}


def catalog(db: Transaction, present: Present, text: str, *, every_test: bool) -> Quantities:
    """What the tests with metrics, or all tests, last measured. `text` is a part of their names."""
    query = select(Group.suite, Result.test, _MEASURED).join(Group, Group.id == Result.group_id)
    query = query.where(present.has_test(), *([named(text)] if text else []))
    declared = {name: suite.declared_metrics for name, suite in present.suites.items()}
    if not every_test:
        # A test that breaks measures nothing, and its past must not vanish for that.
        has_broken = Result.verdict.is_not(None) & Group.suite.in_(list(filter(declared.get, declared)))
        query = query.where(has_broken | type_coerce(Result.judgement, Text).contains('"metrics":'))
    rows = db.execute(query.order_by(Group.suite, Result.id).limit(_MOST_RESULTS)).all()
    found: dict[Name, dict[Quantity, None]] = {}
    for suite, test, measured in rows:
        lacked = () if measured.outcome is Outcome.PASSED else map(Quantity, declared.get(suite, ()))
        found.setdefault((suite, test), {}).update(dict.fromkeys([*measured.numbers, *lacked]))
    return Quantities({name: list(each) for name, each in found.items()}, len(rows) == _MOST_RESULTS)


def series(db: Transaction, runs: Sequence[Occasion], tests: Collection[Name], most_runs: int) -> Series:
    """From the last of `runs` that had one of these tests' suites."""
    by_id = {run.id: run for run in runs}
    groups = select(Group.run_id).where(
        Group.run_id.in_(by_id), Group.suite.in_({suite for suite, _ in tests})
    )
    run_ids = db.scalars(groups.distinct().order_by(Group.run_id.desc()).limit(most_runs)).all()
    found = Series(sorted(run_ids), {}, {})
    for suite in {suite for suite, _ in tests}:
        group_ids = db.scalars(select(Group.id).where(Group.run_id.in_(run_ids), Group.suite == suite)).all()
        names = [test for of_suite, test in tests if of_suite == suite]
        query = select(*SIGHTED, Result.test, _MEASURED)
        for row in db.connection().execute(
            query.where(Result.group_id.in_(group_ids), Result.test.in_(names))
        ):
            found.sightings.setdefault((suite, row.test), []).append(sighting(db, row, by_id[row.run_id]))
            found.numbers[row.id] = row.measured.numbers
    return found
