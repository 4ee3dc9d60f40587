import hashlib
import os
import time

import pytest

from testrack.builder import storing
from testrack.core import files
from testrack.core.errors import TestrackError
from testrack.core.storage import blobs as blobs_module
from testrack.core.storage import seals
from testrack.core.storage.blobs import BlobStore, LostBlobError, MismatchError
from testrack.core.storage.bundle import Bundle, File
from tests.core.damage import VISIBLE, rotted

SCRIPT = b"#!/bin/sh\nexit 1\n"
DIGEST = hashlib.sha256(SCRIPT).hexdigest()


@pytest.fixture
def blobs(tmp_path):
    return BlobStore(tmp_path / "blobs")


@pytest.fixture
def stored(blobs, tmp_path):
    """Stores the files of `tmp_path` that have these names."""
    return lambda *names: storing.store({name: tmp_path / name for name in names}, blobs, tmp_path / "hashes")


@pytest.mark.parametrize("damage", VISIBLE)
def test_a_damaged_blob_is_never_used_and_its_source_repairs_it(blobs, stored, tmp_path, damage):
    (tmp_path / "script").write_bytes(SCRIPT)
    time.sleep(2 * storing.CLOCK_TICK_S)
    bundle = blobs.put_bundle(stored("script"))
    damage(blobs.path(DIGEST))
    assert blobs.missing([bundle]) == [bundle]
    with pytest.raises(LostBlobError, match="submit the job again"):
        blobs.fetch([DIGEST])

    stored("script")
    damage(blobs.path(DIGEST))
    damage(blobs.path(bundle))
    assert blobs.put_bundle(stored("script")) == bundle
    assert (blobs.missing([bundle]), blobs.path(DIGEST).read_bytes()) == ([], SCRIPT)


@pytest.mark.parametrize("damage", VISIBLE)
def test_a_damaged_bundle_is_not_read(blobs, damage):
    bundle = blobs.put_bundle(Bundle())
    damage(blobs.path(bundle))
    with pytest.raises(LostBlobError):
        blobs.bundle(bundle)


def test_damage_under_a_seal_is_found_when_the_blob_is_read(blobs, tmp_path):
    for use in (
        blobs.read,
        lambda _: blobs.copy_to(tmp_path / "copy", File(sha256=DIGEST, size=len(SCRIPT))),
    ):
        rotted(blobs.path(blobs.put([SCRIPT])))
        with pytest.raises(LostBlobError):
            use(DIGEST)
        assert blobs.absent([DIGEST]) == [DIGEST]


def test_a_blob_without_a_seal_is_hashed_once_and_asking_keeps_it_from_removal(blobs, monkeypatch):
    monkeypatch.setattr(seals, "_CTIME_WITHIN_NS", 10**12)  # A busy machine may delay a seal.
    blobs.path(DIGEST).write_bytes(SCRIPT)
    os.utime(blobs.path(DIGEST), (1, 1))
    assert blobs.absent([DIGEST]) == []
    assert not blobs.discard(DIGEST, spare_s=3600)

    monkeypatch.delattr(blobs_module, "chunks_of")
    monkeypatch.setattr(seals, "_RENEW_AFTER_NS", 0)
    sealed_at = blobs.path(DIGEST).stat().st_mtime_ns
    time.sleep(0.002)
    assert blobs.absent([DIGEST] * 2) == []
    assert blobs.path(DIGEST).stat().st_mtime_ns > sealed_at


def test_a_file_that_only_looks_like_a_bundle_needs_no_others(blobs):
    checksums = blobs.put([b'{"files":{"Cargo.toml":"%s"}}' % DIGEST.encode()])
    assert blobs.missing([checksums]) == []


def test_a_first_snapshot_is_synced_once_and_sealed_only_then(blobs, stored, tmp_path, monkeypatch):
    syncs = []

    def make_durable(folder, paths):
        syncs.append((len(paths), any(map(seals.is_sealed, paths))))
        files.make_durable(folder, paths)

    monkeypatch.setattr(blobs_module, "make_durable", make_durable)
    names = [str(number) for number in range(100)]
    for name in names:
        (tmp_path / name).write_text(name)
    stored(*names)
    assert syncs == [(100, False)]


@pytest.mark.parametrize("edits", [1, 99])
def test_a_file_that_changes_while_it_is_read_is_never_stored_torn(
    blobs, stored, tmp_path, monkeypatch, edits
):
    source, versions = tmp_path / "source", iter(range(1, edits + 1))
    source.write_text("0")

    def chunks_of(path):
        yield path.read_bytes()
        if version := next(versions, None):
            source.write_text("new" * version)
            yield b"ew"

    monkeypatch.setattr(storing, "chunks_of", chunks_of)
    monkeypatch.setattr(storing, "_PAUSES_S", (0, 0))
    if edits == 1:
        assert blobs.read(stored("source").files["source"].sha256) == b"new"
    else:
        with pytest.raises(TestrackError, match="source keeps changing"):
            stored("source")


def test_two_senders_can_be_at_one_blob(blobs):
    for start, end in ((0, 5), (0, 9), (5, 7), (9, len(SCRIPT)), (7, len(SCRIPT))):
        blobs.add_piece(DIGEST, start, SCRIPT[start:end], len(SCRIPT))
    assert [path.read_bytes() for path in blobs.root.iterdir()] == [SCRIPT]


@pytest.mark.parametrize("first", [b"", b"wrong"])
def test_pieces_that_do_not_make_the_blob_are_dropped(blobs, first):
    blobs.add_piece(DIGEST, 0, first, len(SCRIPT))
    with pytest.raises(MismatchError):
        blobs.add_piece(DIGEST, 5, SCRIPT[5:], len(SCRIPT))
    assert not list(blobs.root.iterdir())
