"""Deploying 800 shaders and a 16 MB binary to a virtual device, beside `adb push` of the same folder."""

import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, median_seconds
from benchmarks.sleeping_cases import adb
from testrack.agent.adb.link import Link
from testrack.agent.deploy.transfer import deploy
from testrack.agent.virtual.rack import virtual_devices
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle, File
from testrack.core.wire.work import Payload
from tests.agent.adb.counting import counting

SIZES = {"bin/engine_test": 16_000_000} | {f"shaders/{index}.spv": 5000 for index in range(800)}
ROUNDS = 9


def make_payload(source: Path, blobs: BlobStore) -> Payload:
    files = {}
    for name, size in SIZES.items():
        path = source / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(random.Random(name).randbytes(size))
        files[name] = File(sha256=blobs.put_file(path), size=size, executable=name.startswith("bin/"))
    return Payload(workdir="benchmark", bundle=blobs.put_bundle(Bundle(files=files)), paths=(".",))


def measure(scratch: Path) -> Iterator[Figure]:
    blobs = BlobStore(scratch / "blobs")
    payload = make_payload(scratch / "source", blobs)
    update = partial(deploy, payload=payload, blobs=blobs, limit_bytes=1 << 30)
    with virtual_devices({"swiftshader": 1}, scratch) as rack:
        link = Link(rack.adb_port, rack.devices[0].serial)
        _, push_s, first_s, unchanged_s = median_seconds(
            lambda: link.run(f"rm -rf {link.root}"),
            lambda: adb(link.port, link.serial, "push", scratch / "source", f"{link.root}/plain"),
            lambda: update(link),
            lambda: update(link),
            rounds=ROUNDS,
        )
        with counting(link.port) as relay:
            unchanged = update(Link(relay.port, link.serial))
    yield Figure("adb push", push_s, "s")
    yield Figure("first deploy", first_s, "s")
    yield Figure("unchanged deploy", unchanged_s, "s")
    yield Figure("first deploy, over adb push", first_s / push_s, "times", at_most=1.5)
    yield Figure("unchanged deploy, to the device and back", relay.round_trips, "trips", at_most=2)
    yield Figure("unchanged deploy, pushed", unchanged.bytes_pushed, "bytes", at_most=0)
