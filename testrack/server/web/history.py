"""Pages that look across runs."""

from fastapi import APIRouter, Request, Response

from testrack.reports.shader_users import ShaderUsers
from testrack.server.api.backend import TheBackend
from testrack.server.api.runs import Number, find
from testrack.server.store import results, runs
from testrack.server.store.views import history, measures, occasions, overview, present, rankings
from testrack.server.store.views.occasions import Mark
from testrack.server.web import trends
from testrack.server.web.pages import READING, Exact, PageRoute, TestName, Typed, render

_MOST_RANKED = 20
_MOST_FOUND = 100
_MOST_SHOWN = 60
_RECENT_RUNS = 100
_REPORTS_PER_PAGE = 10

router = APIRouter(route_class=PageRoute, dependencies=[READING])


@router.get("/tests")
def rank_tests(request: Request, backend: TheBackend, job: Typed = "", q: TestName = "") -> Response:
    with backend.store.read() as db:
        jobs = overview.jobs(db)
        job, q = job or next(iter(jobs), ""), q.strip()
        past = occasions.of_jobs(db, [job])
        now = present.of(db, past)
        chosen = {"jobs": jobs, "job": job, "q": q, "present": now}
        if q:
            found = rankings.search(db, now, q, _MOST_FOUND)
            return render(request, "tests.html", **chosen, found=found, most=_MOST_FOUND)
        recent = [run.id for run in past if Mark.EXPERIMENT not in run.marks][:_RECENT_RUNS]
        return render(
            request,
            "tests.html",
            **chosen,
            runs=len(recent),
            flakiest=rankings.flakiest(db, now, recent, _MOST_RANKED),
            slowest=rankings.slowest(db, now, _MOST_RANKED),
        )


@router.get("/tests/history")
def show_history(
    request: Request, backend: TheBackend, suite: Exact, test: TestName, job: Typed = "", branch: Typed = ""
) -> Response:
    with backend.store.read() as db:
        found = history.of_test(db, suite, test, job=job, branch=branch)
        cards = []
        for track in found.tracks.values():
            shown = track.sightings[-_MOST_SHOWN:]
            numbers = measures.of_results(db, [each.id for each in shown])
            places = trends.spread([each.id for each in shown])
            cards.append((track, shown, trends.plots(track, numbers, places)))
        return render(
            request,
            "history.html",
            cards=cards,
            units=measures.units(db, suite, found),
            about=found.branch,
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
        shown, left_out = find(db, run) if run else None, []
        if not shown:
            job = job or overview.last_job_with_shaders(db) or next(iter(jobs), "")
            now = present.of(db, occasions.of_jobs(db, [job]))
            if shown := present.with_shaders(now):
                left_out = present.shaders_left_out(now, shown)
        return render(
            request,
            "shaders.html",
            jobs=jobs,
            job=shown.job if shown else job,
            run=shown,
            report=shown,
            left_out=left_out,
            users=ShaderUsers(results.with_gpu_work(db, shown) if shown else ()),
        )
