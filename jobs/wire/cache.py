"""A worker's or a client's copy of the server's blobs."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from jobs.blobs import BlobStore, LostBlobError, MismatchError
from jobs.stopping import check_stop
from jobs.wire.client import TRANSFER_TIMEOUT, Connection, NotFoundError, UnreachableError
from jobs.wire.pack import Unpacker, pack

DIGESTS_PER_REQUEST = 5000
RECEIVED_HEADER = "testrack-received-bytes"
"""On the answer that names the blobs which the server lacks: how much it has of the first."""


@dataclass
class _Remainder:
    """What a transfer had yet to carry when it last looked."""

    digests: list[str]
    start: int = 0

    def progress(self) -> tuple[int, int]:
        return -len(self.digests), self.start


class BlobCache(BlobStore):
    def __init__(self, root: Path, connection: Connection) -> None:
        super().__init__(root)
        self._connection = connection

    def fetch(self, digests: Iterable[str]) -> None:
        self._carry(self._download, self.absent(digests))

    def publish(self, digests: Iterable[str]) -> None:
        self._carry(self._upload, digests)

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
        if not left.digests:
            return
        left.start = self.received_bytes(left.digests[0])
        unpacker = Unpacker(self, left.start)
        options = {"json": left.digests, "params": {"start": left.start}, "timeout": TRANSFER_TIMEOUT}
        try:
            with self._connection.stream("POST", "/blobs/download", **options) as response:
                for data in response.iter_bytes():
                    check_stop()
                    unpacker.feed(data)
            unpacker.end()
        except NotFoundError as error:
            lost = next((digest for digest in left.digests if digest in str(error)), left.digests[0])
            raise LostBlobError(lost) from error
        except MismatchError as error:
            raise UnreachableError(f"a download from {self._connection.url} failed: {error}") from error
        finally:
            unpacker.commit()
        if absent := self.absent(left.digests):
            raise UnreachableError(f"the server at {self._connection.url} did not send {absent[0]}")

    def _upload(self, left: _Remainder) -> None:
        with self._connection.stream("POST", "/blobs/missing", json=left.digests) as response:
            left.digests = json.loads(response.read())
            left.start = int(response.headers.get(RECEIVED_HEADER, 0))
        if left.digests:
            content, params = pack(self, left.digests, left.start), {"start": left.start}
            self._connection.send("POST", "/blobs", content=content, params=params, timeout=TRANSFER_TIMEOUT)
