"""One test across runs, on each GPU."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Row, select

from testrack.core.devices import Facts, Gpu
from testrack.core.outcomes import Outcome, Verdict
from testrack.server.store.database import Transaction
from testrack.server.store.results import storable
from testrack.server.store.schema.runs import Group, Result, Run
from testrack.server.store.views import occasions
from testrack.server.store.views.occasions import IS_HISTORY, Occasion

_MOST_SIGHTINGS = 5000
_MOST_RUNS = 5000
_FAILURES = set(Verdict) - {Verdict.INFRA}
SIGHTED = (Result.id, Result.run_id, Result.device, Result.kind_id, Result.verdict, Result.outcome)
"""The columns that `sighting` reads."""


class Sighting(NamedTuple):
    """One result of a test."""

    id: int
    run: Occasion
    device: str
    facts: Facts
    category: str

    @property
    def is_failure(self) -> bool:
        return self.category in _FAILURES


@dataclass(frozen=True)
class Track:
    """A test's results on one GPU."""

    sightings: list[Sighting]
    """In the order in which their runs were started."""
    own: list[Sighting]
    """Those that speak for the branch."""
    updates: dict[int, str]
    """What was updated, by the id of the first result after it."""

    @property
    def last_pass(self) -> Sighting | None:
        return next((each for each in reversed(self.own) if each.category == Outcome.PASSED), None)

    @property
    def last_failure(self) -> Sighting | None:
        return next((each for each in reversed(self.own) if each.is_failure), None)


class History(NamedTuple):
    branch: str | None
    """The one that the last passes and failures are about."""
    tracks: dict[Gpu, Track]


def of_test(db: Transaction, suite: str, test: str, *, job: str = "", branch: str = "") -> History:
    """`test` may be a name as a result shows it, or the whole of one that was cut."""
    query = (
        select(*SIGHTED, Run.job)
        .join(Group, Group.id == Result.group_id)
        .join(Run, Run.id == Group.run_id)
        .where(Result.test.in_({test, storable(test)}), Group.suite == suite, IS_HISTORY)
        .filter_by(**{name: value for name, value in {"job": job, "branch": branch}.items() if value})
    )
    rows = db.connection().execute(query.order_by(Result.id.desc()).limit(_MOST_SIGHTINGS)).all()
    runs = {run.id: run for run in occasions.of_jobs(db, {row.job for row in rows}, branch, most=_MOST_RUNS)}
    seen = [sighting(db, row, runs[row.run_id]) for row in rows if row.run_id in runs]
    about = branch or occasions.trunk([each.run for each in seen])
    return History(about, tracks(seen, about))


def sighting(db: Transaction, row: Row[*tuple[Any, ...]], run: Occasion) -> Sighting:
    return Sighting(row.id, run, row.device, db.facts(row.kind_id), row.verdict or row.outcome)


def tracks(sightings: Iterable[Sighting], branch: str | None) -> dict[Gpu, Track]:
    by_gpu: dict[Gpu, list[Sighting]] = {}
    for each in sorted(sightings, key=lambda each: (each.run.id, each.id)):
        by_gpu.setdefault(Gpu.of(each.facts), []).append(each)
    return {
        gpu: Track(seen, [each for each in seen if each.run.speaks_for(branch)], _updates(seen))
        for gpu, seen in sorted(by_gpu.items())
    }


def _updates(oldest_first: Sequence[Sighting]) -> dict[int, str]:
    """Like devices that take turns may differ in version, so only one that none of them had counts."""
    updates = {}
    devices = {oldest_first[0].device: oldest_first[0].facts}
    for each in oldest_first:
        facts, known = each.facts, devices.values()
        if all(other.driver_version != facts.driver_version for other in known):
            updates[each.id] = f"driver {facts.driver_version}"
        elif all(other.gpu != facts.gpu for other in known):
            updates[each.id] = facts.gpu
        elif all(other.os_build != facts.os_build for other in known):
            updates[each.id] = "OS update"
        devices[each.device] = facts
    return updates
