"""Routes for builders and agents. They belong to Testrack's own workers, and are not public."""

from functools import partial

from fastapi import APIRouter, Depends, Request, Response

from testrack.core.storage.bundle import Digest
from testrack.messages.tokens import TokenRole
from testrack.server.api.access import allow
from testrack.server.api.backend import TheBackend
from testrack.server.runs.builds import cached_bundle
from testrack.server.syncs import answer_syncs

router = APIRouter(
    prefix="/workers", include_in_schema=False, dependencies=[Depends(allow(TokenRole.WORKER))]
)


@router.post("/sync")
async def sync(backend: TheBackend, request: Request) -> Response:
    answer = partial(answer_syncs, backend.reconciler)
    reply = await backend.syncs.reply_to(await request.body(), answer, backend.reconciler.workers)
    return Response(reply, media_type="application/json")


@router.get("/builds/{key}")
def cached_build(backend: TheBackend, key: Digest, trust: str) -> str | None:
    with backend.store.read() as db:
        return cached_bundle(db, key, trust)
