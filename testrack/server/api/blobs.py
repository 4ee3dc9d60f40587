"""Routes for files, which travel in packs. No thread waits for a slow link, and none is taken from syncs."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Annotated, TypeVar

from anyio import CancelScope, CapacityLimiter, fail_after, to_thread
from anyio.lowlevel import RunVar
from fastapi import APIRouter, Body, Depends, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field
from starlette.requests import ClientDisconnect

from testrack.core.storage.blobs import DiskFullError, LostBlobError, MismatchError
from testrack.core.storage.bundle import Digest
from testrack.core.storage.pieces import PieceList, assemble, large_among, outline_of
from testrack.core.wire.cache import DIGESTS_PER_REQUEST, RECEIVED_HEADER
from testrack.core.wire.pack import Unpacker, pack, pack_of_pieces
from testrack.messages.tokens import TokenRole
from testrack.server.api.access import READERS, SUBMITTERS, allow
from testrack.server.api.backend import TheBackend

_DISK_THREADS = 16
_SILENCE_S = 60

Digests = Annotated[list[Digest], Body(max_length=DIGESTS_PER_REQUEST)]
Indexes = Annotated[list[Annotated[int, Field(ge=0, lt=1 << 40)]], Body()]
Start = Annotated[int | None, Query(ge=0, lt=1 << 60)]
T = TypeVar("T")

router = APIRouter(prefix="/blobs", include_in_schema=False)
_uploads = [Depends(allow(*SUBMITTERS, TokenRole.WORKER))]
_downloads = [Depends(allow(*READERS, TokenRole.WORKER))]
_disk_threads: RunVar[CapacityLimiter] = RunVar("disk_threads")


@router.post("/missing", dependencies=_uploads)
async def missing(backend: TheBackend, digests: Digests, response: Response) -> list[str]:
    blobs = backend.store.blobs
    if absent := await _on_disk(partial(blobs.absent, digests)):
        response.headers[RECEIVED_HEADER] = str(await _on_disk(partial(blobs.received_bytes, absent[0])))
    return absent


@router.post("/missing-parts", dependencies=_uploads)
async def missing_parts(backend: TheBackend, parts: Digests) -> list[str]:
    return await _on_disk(partial(backend.store.blobs.lacking_parts, parts))


@router.post("", status_code=204, dependencies=_uploads)
async def upload(backend: TheBackend, request: Request, start: Start = None) -> None:
    try:
        await _unpack(request, Unpacker(backend.store.blobs, start or 0, backend.max_blob_bytes))
    except (ClientDisconnect, TimeoutError):
        raise HTTPException(503, "the upload broke off") from None
    except (MismatchError, DiskFullError) as error:
        # A client that gives no `start` cannot resume, and would meet any server error with endless retries.
        status = 400 if start is None else 507 if isinstance(error, DiskFullError) else 503
        raise HTTPException(status, str(error)) from None


@router.post("/{digest}/assemble", dependencies=_uploads)
async def assemble_from_pieces(backend: TheBackend, digest: Digest, outline: PieceList) -> list[int] | None:
    if outline.size > backend.max_blob_bytes:
        return None  # The upload is then refused, with the reason.
    try:
        return await _on_disk(partial(assemble, backend.store.blobs, digest, outline))
    except DiskFullError as error:
        raise HTTPException(507, str(error)) from None


@router.post("/large", dependencies=_downloads)
async def large(backend: TheBackend, digests: Digests) -> list[str]:
    return await _on_disk(partial(large_among, backend.store.blobs, digests))


@router.get("/{digest}/outline", dependencies=_downloads)
async def outline(backend: TheBackend, digest: Digest) -> PieceList:
    with suppress(LostBlobError):
        if await large(backend, [digest]):
            return await _on_disk(partial(outline_of, backend.store.blobs, digest))
    raise HTTPException(404, f"there is no large blob {digest}")


@router.post("/{digest}/pieces", dependencies=_downloads)
async def pieces(backend: TheBackend, digest: Digest, indexes: Indexes) -> StreamingResponse:
    return _streamed(pack_of_pieces(backend.store.blobs, digest, indexes))


@router.post("/download", dependencies=_downloads)
async def download(backend: TheBackend, digests: Digests, start: Start = None) -> StreamingResponse:
    blobs = backend.store.blobs
    if absent := await _on_disk(partial(blobs.absent, digests)):
        await _on_disk(blobs.note_damage)
        raise HTTPException(404, f"there is no blob {absent[0]}")
    return _streamed(pack(blobs, digests, start or 0))


def _streamed(chunks: Iterator[bytes]) -> StreamingResponse:
    async def body() -> AsyncIterator[bytes]:
        with suppress(LostBlobError):  # The client asks again for what did not come, and is then told.
            while chunk := await _on_disk(partial(next, chunks, b"")):
                yield chunk

    return StreamingResponse(body(), media_type="application/octet-stream")


async def _unpack(request: Request, unpacker: Unpacker) -> None:
    body = request.stream()
    try:
        while True:
            with fail_after(_SILENCE_S):
                if (data := await anext(body, None)) is None:
                    break
            await _on_disk(partial(unpacker.feed, data))
        unpacker.end()
    finally:
        with CancelScope(shield=True):
            await _on_disk(unpacker.commit)


async def _on_disk(work: Callable[[], T]) -> T:
    if (limiter := _disk_threads.get(None)) is None:
        _disk_threads.set(limiter := CapacityLimiter(_DISK_THREADS))
    return await to_thread.run_sync(work, limiter=limiter)
