"""Pages that look across runs."""

from fastapi import APIRouter, Request, Response

from orchestrator.api.backend import TheBackend
from orchestrator.api.runs import Number, find
from orchestrator.reports.shader_users import ShaderUsers
from orchestrator.store import browsing, history, overview, results, runs
from orchestrator.web import trends
from orchestrator.web.pages import READING, Exact, PageRoute, Typed, render

_MOST_RANKED = 20
_MOST_FOUND = 100
_REPORTS_PER_PAGE = 10

router = APIRouter(route_class=PageRoute, dependencies=[READING])


@router.get("/tests")
def rank_tests(request: Request, backend: TheBackend, job: Typed = "", q: Typed = "") -> Response:
    with backend.store.read() as db:
        jobs = overview.jobs(db)
        job = job or next(iter(jobs), "")
        chosen = {"jobs": jobs, "job": job, "q": q}
        if not (recent := history.recent_runs(db, job)):
            return render(request, "tests.html", **chosen, run=None)
        run = history.last_full(recent)
        if q:
            found = browsing.names(db, run, browsing.ResultFilter(text=q), limit=_MOST_FOUND)
            return render(request, "tests.html", **chosen, run=run, found=found, most=_MOST_FOUND)
        return render(
            request,
            "tests.html",
            **chosen,
            run=run,
            runs=len(recent),
            flakiest=history.flakiest(db, recent, _MOST_RANKED),
            slowest=history.slowest(db, run, _MOST_RANKED),
            measured=history.measured(db, run, _MOST_FOUND),
        )


@router.get("/tests/history")
def show_history(
    request: Request, backend: TheBackend, suite: Exact, test: Exact, job: Typed = "", branch: Typed = ""
) -> Response:
    with backend.store.read() as db:
        sightings = history.sightings(db, suite, test, job=job, branch=branch)
        tracks = [
            (track, trends.plots(track, history.judgements(db, [each.id for each in track.shown])))
            for track in trends.tracks(sightings)
        ]
        return render(
            request,
            "history.html",
            tracks=tracks,
            seen=len(sightings),
            jobs=overview.jobs(db),
            suite=suite,
            test=test,
            job=job,
            branch=branch,
        )


@router.get("/nightly")
def list_nightlies(
    request: Request, backend: TheBackend, schedule: Typed = "", before: Number = None
) -> Response:
    with backend.store.read() as db:
        found = overview.scheduled(db, schedule, before=before, limit=_REPORTS_PER_PAGE + 1)
        return render(
            request,
            "nightly.html",
            reports=[(run.schedule, runs.report(db, run)) for run in found[:_REPORTS_PER_PAGE]],
            older=found[-2].id if found[_REPORTS_PER_PAGE:] else None,
            schedules=overview.schedules(db),
            schedule=schedule,
            live=not before,
        )


@router.get("/shaders")
def show_shaders(request: Request, backend: TheBackend, job: Typed = "", run: Number = None) -> Response:
    with backend.store.read() as db:
        jobs = overview.jobs(db)
        latest = (overview.last_with_shaders(db, name) for name in ([job] if job else jobs))
        shown = find(db, run) if run else next(filter(None, latest), None)
        return render(
            request,
            "shaders.html",
            jobs=jobs,
            job=shown.job if shown else job,
            run=shown,
            report=shown,
            users=ShaderUsers(results.with_gpu_work(db, shown) if shown else ()),
        )
