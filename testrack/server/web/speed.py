"""A job's metrics over time, side by side for its GPUs."""

from collections.abc import Sequence
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from testrack.core.devices import Gpu
from testrack.server.api.backend import TheBackend
from testrack.server.api.runs import Number
from testrack.server.store.views import history, measures, occasions, overview, present
from testrack.server.store.views.measures import DURATION, PEAK_MEMORY, Name, Quantity, Series
from testrack.server.web import trends
from testrack.server.web.pages import READING, PageRoute, TestName, Typed, render

_ROWS_PER_PAGE = 50
_MOST_RUNS = 40
_OF_EVERY_TEST = {quantity.name: quantity for quantity in (DURATION, PEAK_MEMORY)}

router = APIRouter(route_class=PageRoute, dependencies=[READING])


class _Row(NamedTuple):
    suite: str
    test: str
    quantity: Quantity
    plots: dict[Gpu, trends.Plot]


@router.get("/speed")
def show_speed(
    request: Request,
    backend: TheBackend,
    job: Typed = "",
    branch: Typed = "",
    metric: Typed = "",
    q: TestName = "",
    every_run: bool = False,
    start: Number = None,
) -> Response:
    with backend.store.read() as db:
        jobs = overview.jobs(db)
        job, first = job or next(iter(jobs), ""), start or 0
        past = occasions.of_jobs(db, [job], branch)
        about = branch or occasions.trunk(past)
        own = [] if every_run else [run for run in past if run.speaks_for(about)]
        now = present.of(db, own or past)
        catalog = measures.catalog(db, now, q.strip(), every_test=metric in _OF_EVERY_TEST)
        known = [(name, quantity) for name, of_test in catalog.quantities.items() for quantity in of_test]
        wanted = [each for each in known if (each[1].name == metric if metric else not each[1].unit)]
        shown = wanted[first : first + _ROWS_PER_PAGE]
        series = measures.series(db, own or past, {name for name, _ in shown}, _MOST_RUNS)
        rows = _rows(shown, series, about)
        return render(
            request,
            "speed.html",
            chosen={"job": job, "branch": branch, "metric": metric, "q": q, "every_run": every_run},
            jobs=jobs,
            metrics=dict.fromkeys([*_OF_EVERY_TEST, *(quantity.name for _, quantity in known), metric]),
            about=about,
            is_clean=bool(own),
            others=len(past) - len(own),
            units={name: suite.metric_units for name, suite in now.suites.items()},
            runs=len(series.run_ids),
            rows=rows,
            gpus=sorted({gpu for row in rows for gpu in row.plots}),
            page=range(first, first + len(shown)),
            per_page=_ROWS_PER_PAGE,
            total=len(wanted),
            is_cut=catalog.is_cut,
        )


def _rows(shown: Sequence[tuple[Name, Quantity]], series: Series, branch: str | None) -> list[_Row]:
    """A run has the same place in every plot."""
    of_runs = trends.spread(series.run_ids)
    plots: dict[Name, dict[Gpu, dict[Quantity, trends.Plot]]] = {}
    for name, sightings in series.sightings.items():
        places = {each.id: of_runs[each.run.id] for each in sightings}
        tracks = history.tracks(sightings, branch).items()
        plots[name] = {gpu: trends.plots(track, series.numbers, places) for gpu, track in tracks}
    rows = (
        _Row(
            *name, quantity, {gpu: of[quantity] for gpu, of in plots.get(name, {}).items() if quantity in of}
        )
        for name, quantity in shown
    )
    return [row for row in rows if row.plots]
