"""A worker's or a client's copy of the server's blobs."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from testrack.core.errors import InputError
from testrack.core.stopping import check_stop
from testrack.core.storage.blobs import BlobStore, LostBlobError, MismatchError
from testrack.core.storage.pieces import PieceList, assemble, large_among, outline_of
from testrack.core.wire.client import TRANSFER_TIMEOUT, NotFoundError, ServerConnection, UnreachableError
from testrack.core.wire.pack import Unpacker, pack, pack_of_pieces

DIGESTS_PER_REQUEST = 5000
RECEIVED_HEADER = "testrack-received-bytes"
"""On the answer that names the blobs which the server lacks: how much it has of the first."""
_TRIES_IN_PIECES = 5
_READING_TIMEOUT = httpx.Timeout(600, connect=5)
"""For a request that has the server read all of a large blob."""


@dataclass
class _Remainder:
    """What a transfer had yet to carry when it last looked."""

    digests: list[str]
    start: int = 0
    tries: Counter[str] = field(default_factory=Counter)
    """To carry a large blob as a change to another."""

    def progress(self) -> tuple[int, int]:
        return -len(self.digests), self.start


class BlobCache(BlobStore):
    def __init__(self, root: Path, connection: ServerConnection) -> None:
        super().__init__(root)
        self._connection = connection

    def fetch(self, digests: Iterable[str]) -> None:
        self._carry(self._download, self.absent(digests))

    def publish(self, digests: Iterable[str]) -> None:
        self._carry(self._upload, digests)

    def publish_bundle(self, digest: str) -> None:
        parts = (tree := self.tree(digest)).parts
        if tree.is_in_parts:
            ask = partial(self._connection.send, "POST", "/blobs/missing-parts", json=parts)
            parts = json.loads(self._connection.persist(ask))
            files = [listed for part in parts for listed in self.listed_in(part)]
        else:
            files = list(tree.whole().digests())
        self.publish([*files, *parts, digest])

    def trim(self, limit_bytes: int, *, spare_s: float) -> None:
        """Remove the blobs that were used longest ago, until the rest fit."""
        found = []
        for path in self.root.iterdir():
            with suppress(FileNotFoundError):
                status = path.stat()
                found.append((status.st_mtime, status.st_size, path.name))
        excess_bytes = sum(size for _, size, _ in found) - limit_bytes
        for _, size, name in sorted(found):
            if excess_bytes > 0 and self.discard(name, spare_s=spare_s):
                excess_bytes -= size

    def _carry(self, move: Callable[[_Remainder], None], digests: Iterable[str]) -> None:
        unique = sorted(set(digests))
        for first in range(0, len(unique), DIGESTS_PER_REQUEST):
            left = _Remainder(unique[first : first + DIGESTS_PER_REQUEST])
            self._connection.persist(partial(move, left), left.progress)

    def _download(self, left: _Remainder) -> None:
        left.digests = self.absent(left.digests)
        if left.digests and self.notes.subjects():
            large = json.loads(self._connection.send("POST", "/blobs/large", json=left.digests))
            _in_pieces(self._download_changes, large, left)
        if not left.digests:
            return
        left.start = self.received_bytes(left.digests[0])
        try:
            self._receive("/blobs/download", left.digests, left.start)
        except NotFoundError as error:
            lost = next((digest for digest in left.digests if digest in str(error)), left.digests[0])
            raise LostBlobError(lost) from error
        if absent := self.absent(left.digests):
            raise UnreachableError(f"the server at {self._connection.url} did not send {absent[0]}")

    def _download_changes(self, digest: str) -> bool:
        answer = self._connection.send("GET", f"/blobs/{digest}/outline", timeout=_READING_TIMEOUT)
        outline = PieceList.model_validate_json(answer)
        if lacked := assemble(self, digest, outline):
            self._receive(f"/blobs/{digest}/pieces", lacked)
            lacked = assemble(self, digest, outline)
        return lacked == []

    def _receive(self, route: str, wanted: list[Any], start: int = 0) -> None:
        unpacker = Unpacker(self, start)
        options = {"json": wanted, "params": {"start": start}, "timeout": TRANSFER_TIMEOUT}
        try:
            with self._connection.stream("POST", route, **options) as response:
                for data in response.iter_bytes():
                    check_stop()
                    unpacker.feed(data)
            unpacker.end()
        except MismatchError as error:
            raise UnreachableError(f"a download from {self._connection.url} failed: {error}") from error
        finally:
            unpacker.commit()

    def _upload(self, left: _Remainder) -> None:
        with self._connection.stream("POST", "/blobs/missing", json=left.digests) as response:
            left.digests = json.loads(response.read())
            left.start = int(response.headers.get(RECEIVED_HEADER, 0))
        _in_pieces(self._upload_changes, large_among(self, left.digests), left)
        if left.digests:
            self._send(pack(self, left.digests, left.start), left.start)

    def _upload_changes(self, digest: str) -> bool:
        route, outline = f"/blobs/{digest}/assemble", outline_of(self, digest)
        ask = partial(self._connection.send, "POST", route, outline, timeout=_READING_TIMEOUT)
        if lacked := json.loads(ask()):
            self._send(pack_of_pieces(self, digest, lacked))
            lacked = json.loads(ask())
        return bool(lacked == [])

    def _send(self, content: Iterable[bytes], start: int = 0) -> None:
        self._connection.send(
            "POST", "/blobs", content=content, params={"start": start}, timeout=TRANSFER_TIMEOUT
        )


def _in_pieces(move: Callable[[str], bool], large: Iterable[str], left: _Remainder) -> None:
    """What `move` cannot carry, or an older server refuses, is left to travel whole."""
    for digest in large:
        if left.tries[digest] < _TRIES_IN_PIECES:
            left.tries[digest] += 1
            with suppress(InputError):
                if move(digest):
                    left.start = 0 if digest == left.digests[0] else left.start
                    left.digests.remove(digest)
            left.tries[digest] = _TRIES_IN_PIECES
