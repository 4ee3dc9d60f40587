"""Many blobs in one HTTP body: for each, a line with its SHA-256 and the bytes that follow, then those bytes.

A pack that resumes a transfer leaves out the first `start` bytes of its first blob.
"""

import hashlib
from collections.abc import Iterable, Iterator

from testrack.core.errors import InputError
from testrack.core.storage.blobs import CHUNK_BYTES, BlobStore, LostBlobError, MismatchError
from testrack.core.storage.pieces import read_pieces

_HEADER_BYTES = 64 + 1 + 16 + 1


def pack(store: BlobStore, digests: Iterable[str], start: int = 0) -> Iterator[bytes]:
    pending = bytearray()
    for digest in digests:
        try:
            size = store.path(digest).stat().st_size
        except FileNotFoundError:
            store.note_damage()
            raise LostBlobError(digest) from None
        pending += _header(digest, max(size - start, 0))
        for chunk in store.chunks(digest, start):
            # The last chunk waits for the blob's check, so that a damaged blob never seems to have been sent.
            if len(pending) >= CHUNK_BYTES:
                yield bytes(pending)
                pending.clear()
            pending += chunk
        start = 0
    if pending:
        yield bytes(pending)


def pack_of_pieces(store: BlobStore, digest: str, indexes: Iterable[int]) -> Iterator[bytes]:
    """Each as a blob of its own."""
    for piece in read_pieces(store, digest, indexes):
        yield _header(hashlib.sha256(piece).hexdigest(), len(piece)) + piece


def _header(digest: str, size: int) -> bytes:
    return f"{digest} {size:016x}\n".encode()


class Unpacker:
    """Stores a pack as it comes, and never waits for it. What came is kept if the rest does not."""

    def __init__(self, store: BlobStore, start: int = 0, limit_bytes: int | None = None) -> None:
        self._store, self._limit_bytes = store, limit_bytes
        self._header = b""
        self._digest: str | None = None
        self._offset, self._size = start, 0
        self._added: list[str] = []

    def feed(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            if self._digest is None:
                wanted = _HEADER_BYTES - len(self._header)
                self._header, rest = self._header + rest[:wanted], rest[wanted:]
                if len(self._header) == _HEADER_BYTES:
                    self._begin()
            if self._digest is not None:
                wanted = self._size - self._offset
                self._write(self._digest, bytes(rest[:wanted]))
                rest = rest[wanted:]

    def end(self) -> None:
        """The pack has no more."""
        if self._header:
            raise MismatchError(f"the transfer ended in the middle of {self._digest or 'a header'}")

    def commit(self) -> None:
        self._store.commit(self._added)

    def _begin(self) -> None:
        try:
            digest, size = self._header[:64].decode(), self._offset + abs(int(self._header[65:], 16))
            self._store.path(digest)
        except (ValueError, InputError):
            raise InputError(
                f"a blob's header has the SHA-256 and the size; {self._header!r} has not"
            ) from None
        if self._limit_bytes is not None and size > self._limit_bytes:
            raise InputError(
                f"blob {digest} has {size:,} bytes; this server's limit is {self._limit_bytes:,}"
            )
        self._store.absent([digest])  # Removes a damaged copy, which would be taken for a finished transfer.
        self._digest, self._size = digest, size

    def _write(self, digest: str, piece: bytes) -> None:
        self._store.add_piece(digest, self._offset, piece, self._size)
        self._offset += len(piece)
        if self._offset == self._size:
            self._added.append(digest)
            self._header, self._digest, self._offset = b"", None, 0
