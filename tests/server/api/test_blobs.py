"""Transfers between a real server and a worker's cache."""

import hashlib
import itertools
import math
import os
import random
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from testrack.client import Client
from testrack.core.errors import StoppedError, TestrackError
from testrack.core.sources import Snapshot
from testrack.core.stopping import stopping_when
from testrack.core.storage import parts
from testrack.core.storage.blobs import LARGE_BYTES, DiskFullError, LostBlobError
from testrack.core.storage.bundle import Bundle, File
from testrack.core.storage.pieces import outline_of
from testrack.core.storage.seals import seal
from testrack.core.wire import client
from testrack.core.wire.cache import BlobCache
from testrack.core.wire.client import ServerConnection, UnreachableError
from testrack.messages.submission import Submission
from testrack.server.store.retention import Retention, enforce
from tests.core.damage import VISIBLE, overwritten, rotted
from tests.core.wire.bad_link import bad_link
from tests.end_to_end.desk import eventually
from tests.end_to_end.parts import reserved_port
from tests.server.api.test_runs import submit, upload
from tests.server.runs.steps import JOB

MB = 10**6
MODEL = random.Random(0).randbytes(8 * MB)
MODEL_DIGEST = hashlib.sha256(MODEL).hexdigest()


@pytest.fixture
def connect(api, tmp_path, monkeypatch, caplog):
    """Gives a worker's new cache, which has endless patience. Nothing may log a traceback."""
    monkeypatch.setattr(client, "_RETRY_PAUSE_S", 0.01)
    api.app.state.backend = replace(api.app.state.backend, max_blob_bytes=99 * MB)
    numbers = itertools.count()
    with ExitStack() as stack:

        def new_cache(url=None):
            connection = ServerConnection(
                url or str(api.http.base_url), api.tokens["admin"], patience_s=math.inf
            )
            return BlobCache(tmp_path / f"cache{next(numbers)}", stack.enter_context(closing(connection)))

        yield new_cache
    assert not [record for record in caplog.get_records("call") if record.exc_info]


def transfer(direction, api, cache, contents=(MODEL,)):
    """Gives a call that carries the contents, and the store that they go to."""
    source, target = (cache, api.store.blobs) if direction == "up" else (api.store.blobs, cache)
    digests = [source.put([content]) for content in contents]
    return lambda: (cache.publish if direction == "up" else cache.fetch)(digests), target


def contents_of(store):
    return {path.read_bytes() for path in store.root.iterdir()}


both_ways = pytest.mark.parametrize("direction", ["up", "down"])


@both_ways
def test_a_link_that_drops_each_connection_still_carries_a_larger_file(api, connect, direction):
    contents = {MODEL, MODEL[: 4 * MB], b"", *(b"%d" % number for number in range(20))}
    with bad_link(api.http.base_url.port, 3 * MB) as link:
        carry, target = transfer(direction, api, connect(link.url), contents)
        carry()
    assert contents_of(target) == contents


@both_ways
@pytest.mark.parametrize("kept", [MODEL[: 7 * MB], bytes(MB), bytes(9 * MB)], ids=["good", "zeros", "long"])
def test_what_an_earlier_process_received_is_used_if_it_is_right(api, connect, direction, kept):
    with bad_link(api.http.base_url.port, 99 * MB) as link:
        carry, target = transfer(direction, api, connect(link.url))
        target.add_piece(MODEL_DIGEST, 0, kept, 99 * MB)
        carry()
    assert contents_of(target) == {MODEL}
    assert (link.carried_bytes < 2 * MB) == MODEL.startswith(kept)


def test_a_runs_log_resumes(api, connect, tmp_path):
    submit(api)
    api.store.logs.append(1, [MODEL])
    with (
        bad_link(api.http.base_url.port, 3 * MB) as link,
        closing(ServerConnection(link.url, api.tokens["read"])) as connection,
    ):
        Client(connection, tmp_path / "desk").save_log(1, tmp_path / "log")
    assert (tmp_path / "log").read_bytes() == api.store.logs.path(1).read_bytes()


def test_a_transfer_that_gets_nowhere_ends_although_the_server_answers(api, connect, monkeypatch):
    monkeypatch.setattr(client, "STALL_S", 0.1)
    with bad_link(api.http.base_url.port, 800) as link:  # Room for a request and the head of its answer.
        carry, _ = transfer("up", api, connect(link.url))
        with pytest.raises(UnreachableError, match="a transfer got nowhere"):
            carry()


@both_ways
def test_a_stop_ends_a_transfer_on_a_silent_link(api, connect, direction):
    with bad_link(api.http.base_url.port, MB, hangs=True) as link:
        carry, _ = transfer(direction, api, connect(link.url))
        with stopping_when(link.is_hanging.is_set), pytest.raises(StoppedError):
            carry()


def test_a_server_that_is_down_is_waited_for_until_a_stop(connect, monkeypatch):
    monkeypatch.setattr(client, "STALL_S", 0)
    asked = itertools.count()
    with reserved_port() as port, stopping_when(lambda: next(asked) > 10), pytest.raises(StoppedError):
        connect(f"http://127.0.0.1:{port}").fetch([MODEL_DIGEST])


def test_many_threads_can_fetch_one_blob(api, connect):
    carry, target = transfer("down", api, connect())
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: carry(), range(4)))
    assert contents_of(target) == {MODEL}


@pytest.mark.parametrize("damage", [*VISIBLE, rotted])
def test_each_side_repairs_the_other(api, connect, damage):
    cache, server = connect(), api.store.blobs
    digest = server.put([b"golden"])
    cache.fetch([digest])
    damage(cache.path(digest))
    assert cache.read(digest) == b"golden"

    damage(server.path(digest))
    with pytest.raises(LostBlobError, match=digest[:12]):
        connect().fetch([digest])
    cache.publish([digest])
    assert connect().read(digest) == b"golden"


def test_a_damaged_blob_is_not_uploaded(api, connect):
    cache = connect()
    overwritten(cache.path(cache.put([MODEL])))
    with pytest.raises(LostBlobError):
        cache.publish([MODEL_DIGEST])
    assert api.store.blobs.absent([MODEL_DIGEST])


@both_ways
def test_a_full_disk_is_one_clear_refusal(api, connect, direction):
    carry, target = transfer(direction, api, connect())
    (target.root / f"partial-{MODEL_DIGEST}").symlink_to("/dev/full")
    with pytest.raises(TestrackError, match="No space left on device; make room") as refusal:
        carry()
    assert isinstance(refusal.value, DiskFullError) == (direction == "down")
    assert not contents_of(target)


def test_a_client_that_cannot_resume_is_not_led_to_retry_on_a_full_disk(api, connect):
    (api.store.blobs.root / f"partial-{MODEL_DIGEST}").symlink_to("/dev/full")
    _, response = upload(api, MODEL)
    assert response.is_client_error and "No space left" in response.text


def test_uploads_that_wait_for_their_link_hold_up_no_other_request(api, connect):
    head = f"POST /api/v1/blobs HTTP/1.1\r\nhost: farm\r\nauthorization: Bearer {api.tokens['submit']}\r\n"
    with ExitStack() as stack:
        for number in range(60):
            slow = stack.enter_context(socket.create_connection(("127.0.0.1", api.http.base_url.port)))
            slow.sendall(f"{head}content-length: 999\r\n\r\n{number:064x} {900:016x}\nslow".encode())
        eventually(lambda: len(list(api.store.blobs.root.iterdir())) == 60, 30)
        assert api.ask("GET", "/api/v1/runs").is_success
        transfer("up", api, connect(), [b"quick"])[0]()


LARGE = random.Random(1).randbytes(LARGE_BYTES + 5)
CHANGED = LARGE[: 9 * MB] + b"!" + LARGE[9 * MB + 1 :]


@both_ways
def test_only_the_changed_pieces_of_a_large_file_travel(api, connect, direction):
    new = CHANGED + b"more"
    with bad_link(api.http.base_url.port, 99 * MB) as link:
        carry, target = transfer(direction, api, connect(link.url), [new])
        old = target.put([LARGE])
        carry()
    assert link.carried_bytes < 0.02 * len(new)
    assert (target.read(hashlib.sha256(new).hexdigest()), target.read(old)) == (new, LARGE)


@both_ways
def test_changed_pieces_are_kept_when_the_link_drops(api, connect, direction):
    new = bytes(reversed(LARGE[:MB])) + LARGE[MB:]
    with bad_link(api.http.base_url.port, 700_000) as link:
        carry, target = transfer(direction, api, connect(link.url), [new])
        target.put([LARGE])
        carry()
    assert link.carried_bytes < 3 * MB
    assert new in contents_of(target)


@both_ways
def test_a_large_file_travels_whole_if_the_like_one_has_rotted(api, connect, direction):
    carry, target = transfer(direction, api, connect(), [CHANGED])
    outline_of(target, old := target.put([LARGE]))
    target.path(old).write_bytes(b"!" + LARGE[1:])
    seal(target.path(old))
    carry()
    assert CHANGED in contents_of(target)
    assert not target.path(old).exists()


def test_a_source_in_parts_is_offered_in_part_and_kept_whole(api, connect, monkeypatch):
    monkeypatch.setattr(parts, "_USUAL_PART", 4)
    monkeypatch.setattr("testrack.core.storage.blobs.MOST_UNPARTED", 5)
    cache, server = connect(), api.store.blobs
    files = {str(number): File(sha256=cache.put([b"%02d" % number]), size=2) for number in range(30)}
    cache.publish_bundle(cache.put_bundle(Bundle(files=files)))
    files["7"] = File(sha256=cache.put([b"edited"]), size=6)
    offered, publish = [], cache.publish
    monkeypatch.setattr(cache, "publish", lambda digests: publish(offered.extend(digests) or digests))
    digest = cache.put_bundle(Bundle(files=files))
    cache.publish_bundle(digest)
    submission = Submission(job=JOB, source=Snapshot(bundle=digest))
    Client(cache._connection, cache.root.parent).submit(submission)
    for path in server.root.iterdir():
        os.utime(path, (1, 1))
    enforce(api.store, Retention())
    assert connect().bundle(digest).files == files
    assert server.missing([digest]) == []
    assert len(offered) < len(files)
    assert b"07" not in contents_of(server)
