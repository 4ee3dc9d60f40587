"""What tests printed and wrote. None of it is ever served as a page."""

from pathlib import PurePosixPath
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import FileResponse, PlainTextResponse

from testrack.messages.results import LogRange
from testrack.server.api.backend import TheBackend
from testrack.server.api.runs import RunId
from testrack.server.web.pages import READING, Exact, PageRoute

_LARGEST_LOG_BYTES = 64 << 20

router = APIRouter(route_class=PageRoute, dependencies=[READING])


@router.get("/runs/{run_id}/log")
def log(
    backend: TheBackend,
    run_id: RunId,
    offset: Annotated[int, Query(ge=0, lt=2**40)],
    size: Annotated[int, Query(ge=0, le=_LARGEST_LOG_BYTES)],
) -> Response:
    try:
        return PlainTextResponse(backend.store.logs.read(run_id, LogRange(offset, size)))
    except FileNotFoundError:
        raise HTTPException(404, f"run {run_id} has no logs") from None


@router.get("/runs/{run_id}/output")
def output(backend: TheBackend, run_id: RunId) -> Response:
    if not (lines := backend.store.logs.last_output(run_id)):
        raise HTTPException(404, f"no test of run {run_id} has sent output while it ran")
    return PlainTextResponse(lines)


@router.get("/files/{digest}")
def pulled_file(backend: TheBackend, digest: str, name: Exact = "") -> Response:
    """Always a download: a test chose what is in it."""
    path = backend.store.blobs.path(digest)
    if backend.store.blobs.absent([digest]):
        raise HTTPException(404, "this file is no longer kept")
    return FileResponse(
        path, media_type="application/octet-stream", filename=PurePosixPath(name).name or digest
    )
