"""Routes for those who look after the server: health, metrics, and the API's own description."""

from typing import Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy import select

from testrack.core.wire.client import API_PREFIX
from testrack.server.api.access import READERS, allow
from testrack.server.api.backend import TheBackend
from testrack.server.api.metrics import RecordMetrics
from testrack.server.store.database import DatabaseError

router = APIRouter(include_in_schema=False)
_readers = [Depends(allow(*READERS))]


@router.get("/healthz")
def health(backend: TheBackend) -> dict[str, str]:
    """Open to all, so it gives no details."""
    try:
        with backend.store.read() as db:
            db.execute(select(1))
    except DatabaseError:
        raise HTTPException(503, "the database is down") from None
    return {"status": "ok"}


@router.get("/metrics", dependencies=_readers)
def metrics(backend: TheBackend) -> Response:
    return Response(generate_latest(RecordMetrics(backend.store)), media_type=CONTENT_TYPE_LATEST)


@router.get(f"{API_PREFIX}/openapi.json", dependencies=_readers)
def openapi(request: Request) -> dict[str, Any]:
    return dict(request.app.openapi())
