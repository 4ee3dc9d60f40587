"""One byte changed in a 2 GB model: what is uploaded, downloaded and pushed, over the model's size."""

import random
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, seconds
from testrack.agent.deploy.transfer import deploy
from testrack.agent.transport import Transport
from testrack.agent.virtual.offer import direct_devices
from testrack.agent.virtual.rack import virtual_devices
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle, File
from testrack.core.wire.cache import BlobCache
from testrack.core.wire.client import ServerConnection
from testrack.core.wire.work import Payload
from tests.core.wire.bad_link import bad_link
from tests.end_to_end.farm import Farm

BLOCKS = 2000
BLOCK_BYTES = 10**6


def model(*, is_changed: bool) -> Iterator[bytes]:
    noise = random.Random(0).randbytes(BLOCK_BYTES - 9)
    for number in range(BLOCKS):
        yield number.to_bytes(8) + bytes([is_changed and number == BLOCKS // 3]) + noise


def measure(scratch: Path) -> Iterator[Figure]:
    with (
        Farm(scratch) as farm,
        bad_link(int(farm.start().url.rpartition(":")[2]), 1 << 60) as relay,
        closing(ServerConnection(relay.url, farm.tokens["admin"])) as connection,
    ):

        def carried(name: str, move: Callable[[], None]) -> Iterator[Figure]:
            before = relay.carried_bytes
            taken_s = seconds(move)
            yield from _figures(name, relay.carried_bytes - before, taken_s)

        desk, agent = (BlobCache(scratch / name, connection) for name in ("desk blobs", "agent blobs"))
        old = farm.store.blobs.put(model(is_changed=False))
        agent.put(model(is_changed=False))
        new = desk.put(model(is_changed=True))
        yield from carried("uploaded", partial(desk.publish, [new]))
        shutil.rmtree(desk.root)
        yield from carried("downloaded", partial(agent.fetch, [new]))
        shutil.rmtree(farm.store.blobs.root)
    with virtual_devices({"swiftshader": 1}, scratch) as rack:
        yield from _pushed("pushed over adb", rack.links["swiftshader-1"], agent, old, new)
    with direct_devices({"swiftshader": 1}, scratch) as links:
        yield from _pushed("pushed directly", links["swiftshader-1"], agent, old, new)


def _pushed(name: str, link: Transport, blobs: BlobStore, old: str, new: str) -> Iterator[Figure]:
    for digest in (old, new):
        bundle = blobs.put_bundle(Bundle(files={"model": File(sha256=digest, size=BLOCKS * BLOCK_BYTES)}))
        started = time.monotonic()
        done = deploy(
            link, Payload(workdir="model", bundle=bundle, paths=(".",)), blobs, limit_bytes=16 << 30
        )
        taken_s = time.monotonic() - started
        if digest == old:
            yield Figure(f"{name}, the whole of it", taken_s, "s")
    changed = link.run(f"od -An -tu1 -j {BLOCKS // 3 * BLOCK_BYTES + 8} -N 1 '{done.folder}/model'")
    assert changed.text.split() == ["1"], changed
    link.run(f"rm -rf '{link.root}/cache'")
    yield from _figures(name, done.bytes_pushed, taken_s)


def _figures(name: str, size: int, taken_s: float) -> Iterator[Figure]:
    yield Figure(name, size / 1000, "kB")
    yield Figure(f"{name}, in", taken_s, "s")
    yield Figure(f"{name}, over the model", 100 * size / (BLOCKS * BLOCK_BYTES), "%", at_most=2)
