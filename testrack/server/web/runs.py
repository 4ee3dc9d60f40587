"""Pages about runs."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response

from testrack.core.outcomes import Verdict
from testrack.messages.runs import RunReport, RunSummary, Status
from testrack.reports.findings import MOST_EXAMPLES, Cluster, Findings
from testrack.reports.grid import ROWS_PER_PAGE, Cell, Column, Grid
from testrack.reports.html import run_context
from testrack.server.api import runs as api
from testrack.server.api.backend import TheBackend
from testrack.server.api.runs import Number, RunId, find
from testrack.server.store import runs
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Run
from testrack.server.store.views import browsing, overview
from testrack.server.store.views.browsing import ResultFilter, Show
from testrack.server.web import endings, following, timeline
from testrack.server.web.pages import READING, SUBMITTING, Exact, PageRoute, Typed, redirect, render

_MOST_CLUSTERS = 20
_MOST_MEASURED = 2000
_MOST_CHILDREN = 200
_LANES_PER_PAGE = 50
_NIGHTLY_REPORT_WITHIN_S = 15

router = APIRouter(route_class=PageRoute, dependencies=[READING])


@router.get("/")
def list_runs(
    request: Request,
    backend: TheBackend,
    job: Typed = "",
    branch: Typed = "",
    commit: Typed = "",
    pr: Annotated[str, Query(pattern=r"^ *#?[0-9]{0,9} *$")] = "",
    status: Status | Literal[""] = "",
    before: Number = None,
) -> Response:
    chosen: dict[str, Any] = {"job": job, "branch": branch, "commit": commit, "status": status}
    chosen["pr"] = int(pr.strip(" #") or 0)
    with backend.store.read() as db:
        page = runs.page(db, **{name: value for name, value in chosen.items() if value}, before=before)
        return render(
            request,
            "runs.html",
            page=page,
            endings=endings.of_runs(db, page.runs),
            jobs=overview.jobs(db),
            statuses=Status,
            chosen=chosen,
            live=not before,
        )


@router.get("/runs/{run_id}")
def show_run(
    request: Request,
    backend: TheBackend,
    run_id: RunId,
    show: Show | None = None,
    q: Typed = "",
    cause: Typed = "",
    suite: Exact = "",
    device: Exact = "",
    after_suite: Exact = "",
    after_test: Exact = "",
) -> Response:
    with backend.store.read() as db:
        run = find(db, run_id)
        report = runs.report(db, run)
        context = _context(db, report, _findings(db, run, report))
        context["show"] = show = show or ("all" if q else context["show"])
        wanted = ResultFilter(show, q, cause, suite, device)
        names = browsing.names(db, run, wanted, after=(after_suite, after_test), limit=ROWS_PER_PAGE + 1)
        children = runs.page(db, parent=run.id, limit=_MOST_CHILDREN).runs
        return render(
            request,
            "run.html",
            **context,
            q=q,
            rows=_grid(db, run, names[:ROWS_PER_PAGE]).rows.items(),
            last=names[ROWS_PER_PAGE - 1] if names[ROWS_PER_PAGE:] else None,
            is_first=not after_suite,
            wanted=wanted,
            children=children,
            endings=endings.of_runs(db, [report, *children]),
            now=following.now(db, run),
            has_output=db.store.logs.output_path(run.id).exists(),
            has_workers=bool(overview.workers(db)),
            live=_may_change(db, run, children),
        )


@router.get("/runs/{run_id}/results/{result_id}")
def show_result(request: Request, backend: TheBackend, run_id: RunId, result_id: RunId) -> Response:
    with backend.store.read() as db:
        run = find(db, run_id)
        if (result := browsing.one_result(db, run, result_id)) is None:
            raise HTTPException(404, f"run {run_id} has no result {result_id}")
        return render(request, "result.html", **_context(db, runs.report(db, run), Findings()), result=result)


@router.get("/runs/{run_id}/timeline")
def show_timeline(request: Request, backend: TheBackend, run_id: RunId, start: Number = None) -> Response:
    with backend.store.read() as db:
        run = find(db, run_id)
        names, end = browsing.lanes(db, run), (start or 0) + _LANES_PER_PAGE
        stretches = browsing.stretches(db, run, names[start:end])
        drawn = timeline.draw(run, stretches, run.finished_at or db.now)
        more = end if names[end:] else None
        return render(
            request,
            "timeline.html",
            report=runs.summary(run),
            drawn=drawn,
            more=more,
            live=not run.status.is_final,
        )


@router.post("/runs/{run_id}/cancel", dependencies=[SUBMITTING])
def cancel(backend: TheBackend, run_id: RunId) -> Response:
    return redirect(f"/runs/{api.cancel(backend, run_id).id}")


@router.post("/runs/{run_id}/rerun", dependencies=[SUBMITTING])
def rerun(backend: TheBackend, run_id: RunId) -> Response:
    return redirect(f"/runs/{api.rerun(backend, run_id).id}")


def _may_change(db: Transaction, run: Run, children: Sequence[RunSummary]) -> bool:
    """A scheduled run gets its report, and then its bisections, after its end."""
    if run.finished_at is None or not all(child.status.is_final for child in children):
        return True
    return bool(run.schedule) and db.now < run.finished_at + _NIGHTLY_REPORT_WITHIN_S


def _context(db: Transaction, report: RunReport, findings: Findings) -> dict[str, Any]:
    return run_context(report, findings, partial(db.store.logs.read, report.id))


def _findings(db: Transaction, run: Run, report: RunReport) -> Findings:
    findings = Findings()
    for verdict in filter(report.counts.get, Verdict):
        for count, first in browsing.by_cause(
            db, run, verdict, causes=_MOST_CLUSTERS, examples=MOST_EXAMPLES
        ):
            if first[0].is_counted:
                findings.add_cluster(verdict, Cluster(count, first))
    measured, findings.metrics.unread = browsing.measured(db, run, report.metrics, limit=_MOST_MEASURED)
    for result in measured:
        findings.metrics.add(result)
    return findings


def _grid(db: Transaction, run: Run, names: list[tuple[str, str]]) -> Grid:
    grid = Grid()
    for entry in browsing.entries(db, run, names):
        cell = Cell(entry.category, f"/runs/{run.id}/results/{entry.id}")
        grid.add(entry.suite, entry.test, Column.of(entry.facts), cell)
    return grid
