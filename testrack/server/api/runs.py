"""Routes for runs and their results."""

import asyncio
import time
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from testrack.messages.results import ResultPage
from testrack.messages.runs import LARGEST_ID, RunPage, RunReport, RunSummary, Status
from testrack.messages.submission import Label, Submission
from testrack.server.api.access import READERS, SUBMITTERS, allow
from testrack.server.api.admission import admit, check_bundles
from testrack.server.api.backend import Backend, TheBackend
from testrack.server.api.refusals import strict_json
from testrack.server.runs.recording import closing
from testrack.server.runs.submitting import rerunning
from testrack.server.store import results, runs
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Run

_REREAD_S = 1
"""Only the record tells of a run that another server ended."""

RunId = Annotated[int, Path(ge=1, le=LARGEST_ID)]
Number = Annotated[int | None, Query(ge=0, le=LARGEST_ID)]

router = APIRouter(prefix="/runs", tags=["runs"], dependencies=[Depends(allow(*READERS))])
_changes = [Depends(allow(*SUBMITTERS))]


def find(db: Transaction, run_id: int) -> Run:
    if (run := db.get(Run, run_id)) is None:
        raise HTTPException(404, f"there is no run {run_id}")
    return run


@router.post("", dependencies=[*_changes, Depends(strict_json)])
def submit(backend: TheBackend, submission: Submission) -> RunSummary:
    """Start a run. The blobs of a snapshot must be uploaded first."""
    check_bundles(backend.store, submission)
    with backend.store.write() as db:
        summary = runs.summary(admit(db, submission))
    backend.reconciler.wake()
    return summary


@router.get("")
def list_runs(
    backend: TheBackend,
    job: Label | None = None,
    branch: Label | None = None,
    pr: Number = None,
    status: Status | None = None,
    commit: Label | None = None,
    parent: Number = None,
    before: Number = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
) -> RunPage:
    """Newest first. Child runs are listed only under their `parent`, or by the start of their `commit`."""
    with backend.store.read() as db:
        return runs.page(
            db,
            job=job,
            branch=branch,
            pr=pr,
            status=status,
            commit=commit,
            parent=parent,
            before=before,
            limit=limit,
        )


@router.get("/{run_id}")
async def show(
    backend: TheBackend, run_id: RunId, wait: Annotated[float, Query(ge=0, le=30)] = 0
) -> RunReport:
    """Answers when the run has ended, or after `wait` seconds."""
    deadline = time.monotonic() + wait
    with backend.reconciler.run_ended.listening() as rung:
        while True:
            rung.clear()
            is_time_up = time.monotonic() >= deadline
            if report := await run_in_threadpool(_report, backend, run_id, even_if_open=is_time_up):
                return report
            with suppress(TimeoutError):
                await asyncio.wait_for(rung.wait(), min(deadline - time.monotonic(), _REREAD_S))


def _report(backend: Backend, run_id: int, *, even_if_open: bool) -> RunReport | None:
    with backend.store.read() as db:
        run = find(db, run_id)
        return runs.report(db, run) if even_if_open or run.status.is_final else None


@router.get("/{run_id}/results")
def list_results(
    backend: TheBackend,
    run_id: RunId,
    failing: bool = False,
    after: Number = None,
    limit: Annotated[int, Query(ge=1, le=5000)] = 1000,
) -> ResultPage:
    """In the order of their first attempts. `failing` leaves out passes and skips."""
    with backend.store.read() as db:
        return results.page(db, find(db, run_id), failing=failing, after=after or 0, limit=limit)


@router.get("/{run_id}/log", response_class=Response)
def log(backend: TheBackend, run_id: RunId) -> Response:
    """All the run's logs. Ask for one by its `log_range`, in a Range header."""
    with backend.store.read() as db:
        path = backend.store.logs.path(find(db, run_id).id)
    return FileResponse(path, media_type="application/octet-stream") if path.exists() else Response()


@router.get("/{run_id}/output", response_class=Response)
def output(backend: TheBackend, run_id: RunId, offset: Annotated[int, Query(ge=0, lt=2**40)] = 0) -> Response:
    """About 1 MiB of printed lines, from byte `offset` on. Unless the run is `verbose`, only slow tests'."""
    return Response(backend.store.logs.read_output(run_id, offset), media_type="application/octet-stream")


@router.post("/{run_id}/cancel", dependencies=_changes)
def cancel(backend: TheBackend, run_id: RunId) -> RunSummary:
    """Stop the run and its children. Finished results are kept."""
    with backend.store.write() as db:
        run = find(db, run_id)
        closing.abort(db, run, Status.CANCELLED, "the run was cancelled")
        summary = runs.summary(run)
    backend.reconciler.run_ended.ring()
    return summary


@router.post("/{run_id}/rerun", dependencies=_changes)
def rerun(backend: TheBackend, run_id: RunId) -> RunSummary:
    """Start a new run of what failed or did not run, from the same source and on the same GPUs.

    A proof, bisection or divergence is asked again. While a rerun is under way, it is the answer.
    """
    with backend.store.read() as db:
        rerunning.check_files(db, find(db, run_id))
    with backend.store.write() as db:
        summary = runs.summary(rerunning.rerun_failures(db, find(db, run_id)))
    backend.reconciler.wake()
    return summary
