"""A large blob as a change to a like one. Pieces are compared in place, so an insertion changes all after it.

A receiver gets the new blob's outline, finds a like blob of its own, and is sent the pieces that differ.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Self

from pydantic import model_validator

from testrack.core.files import opened
from testrack.core.record import RequestBody
from testrack.core.stopping import check_stop
from testrack.core.storage.blobs import CHUNK_BYTES, LARGE_BYTES, BlobStore, LostBlobError, MismatchError
from testrack.core.storage.bundle import Digest

PIECE_BYTES = CHUNK_BYTES
_TOPIC = f"pieces-{PIECE_BYTES}"
_MOST_CANDIDATES = 64
_PROBES = 4


class PieceList(RequestBody):
    size: int
    pieces: list[Digest]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.size <= 0 or len(self.pieces) != -(-self.size // PIECE_BYTES):
            raise ValueError(f"{self.size:,} bytes are not {len(self.pieces):,} pieces")
        return self


def outline_of(blobs: BlobStore, digest: str) -> PieceList:
    def work_out() -> object:
        pieces = [_hash(chunk) for chunk in blobs.chunks(digest)]
        return {"size": blobs.size(digest), "pieces": pieces}

    return PieceList.model_validate(blobs.notes.recall(digest, _TOPIC, work_out))


def large_among(blobs: BlobStore, digests: Iterable[str]) -> list[str]:
    return [digest for digest in digests if blobs.size(digest) >= LARGE_BYTES]


def read_pieces(blobs: BlobStore, digest: str, indexes: Iterable[int]) -> Iterator[bytes]:
    """They are not checked. Whoever puts them together checks the whole."""
    try:
        with opened(blobs.path(digest)) as descriptor:
            for index in indexes:
                check_stop()
                yield os.pread(descriptor, PIECE_BYTES, index * PIECE_BYTES)
    except FileNotFoundError:
        raise LostBlobError(digest) from None


def changes(blobs: BlobStore, new: PieceList, candidates: Iterable[str]) -> tuple[str, list[int]] | None:
    """A like blob, and the pieces that it lacks. None if no candidate saves half."""
    with suppress(LostBlobError):
        if base := _likest(blobs, new, candidates):
            old = outline_of(blobs, base).pieces
            differing = [index for index, piece in enumerate(new.pieces) if old[index : index + 1] != [piece]]
            return (base, differing) if 2 * len(differing) <= len(new.pieces) else None
    return None


def assemble(blobs: BlobStore, digest: str, outline: PieceList) -> list[int] | None:
    """Make the blob, or give the pieces that must first be here, as blobs. None if it has to come whole."""
    if not blobs.absent([digest]):
        return []
    if not (found := changes(blobs, outline, blobs.notes.subjects())):
        return None
    base, differing = found
    absent = set(blobs.absent(outline.pieces[index] for index in differing))
    if absent:
        return [index for index in differing if outline.pieces[index] in absent]
    try:
        _join(blobs, digest, outline, base, differing)
    except (MismatchError, LostBlobError):
        blobs.recheck([base])
        return None
    return None if blobs.absent([digest]) else []


def _join(blobs: BlobStore, digest: str, outline: PieceList, base: str, differing: Sequence[int]) -> None:
    """It goes on where an earlier try was cut off. The last piece has the whole checked."""
    rest = range(min(blobs.received_bytes(digest), outline.size - 1) // PIECE_BYTES, len(outline.pieces))
    new = set(differing)
    for index, old in zip(rest, read_pieces(blobs, base, rest), strict=True):
        piece = blobs.read(outline.pieces[index]) if index in new else old
        blobs.add_piece(digest, index * PIECE_BYTES, piece, outline.size)
    if blobs.size(digest):
        blobs.commit([digest])


def _likest(blobs: BlobStore, new: PieceList, candidates: Iterable[str]) -> str | None:
    """Going by a few pieces. Of equals, the nearest in size, and then the last used."""
    ranked = []
    for digest in large_among(blobs, candidates):
        with suppress(FileNotFoundError):
            status = blobs.path(digest).stat()
            ranked.append((abs(status.st_size - new.size), -status.st_mtime, digest))
    probes = [len(new.pieces) * (2 * number + 1) // (2 * _PROBES) for number in range(_PROBES)]
    best, most = None, 0
    for *_, digest in sorted(ranked)[:_MOST_CANDIDATES]:
        found = zip(probes, read_pieces(blobs, digest, probes), strict=True)
        if (alike := sum(new.pieces[index] == _hash(piece) for index, piece in found)) > most:
            best, most = digest, alike
        if most == _PROBES:
            break
    return best


def _hash(piece: bytes) -> str:
    return hashlib.sha256(piece).hexdigest()
