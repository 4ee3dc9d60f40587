"""What a listing found out beyond the tests' names. It travels as a blob to each agent that runs them."""

from functools import lru_cache

from testrack.core.frameworks.framework import Case
from testrack.core.record import Record
from testrack.core.storage.blobs import BlobStore


class Catalog(Record):
    entries: dict[str, tuple[str, Case]] = {}
    """By test, its program and its case. A test that needs only its name has no entry."""

    def publish(self, blobs: BlobStore) -> str | None:
        if not self.entries:
            return None
        digest = blobs.put([self.model_dump_json().encode()])
        blobs.publish([digest])
        return digest


@lru_cache(maxsize=16)
def fetch_catalog(blobs: BlobStore, digest: str | None) -> Catalog:
    return Catalog.model_validate_json(blobs.read(digest)) if digest else Catalog()
