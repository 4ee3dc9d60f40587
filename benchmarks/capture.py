"""A fault in dispatch 990 of 1,000, which write 1 GB of ranges in one arena, on SwiftShader over adb."""

import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.memory import LIMIT_MB
from benchmarks.sleeping_cases import call
from testrack.agent.deploy.transfer import deploy
from testrack.agent.execution.runner import Target
from testrack.agent.transport import Transport
from testrack.agent.virtual.rack import virtual_devices
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle, File
from testrack.core.vulkan.capture import BUDGET_BYTES, MOST_PASSES
from testrack.core.wire.work import Order, Payload
from tests.agent.capture.search import STEPS, playing, search, shaders
from tests.agent.tracer.stage import HOST

DISPATCHES, VALUES, FAULTY = 1000, 1 << 18, 990
BUDGET_MIB = BUDGET_BYTES >> 20


def measure(scratch: Path) -> Iterator[Figure]:
    call("g++", "-std=c++17", STEPS, "-o", scratch / "steps", "-lvulkan")
    with virtual_devices({"swiftshader": 1}, scratch) as rack:
        files = {"steps": (scratch / "steps").read_bytes(), **shaders()}
        target = deployed(rack.links["swiftshader-1"], files, BlobStore(scratch / "blobs"))
        yield from _searched(target, "exact")
        yield from _searched(target, "open")


def _searched(target: Target, ranges: str) -> Iterator[Figure]:
    """Open ranges reach from each output to the end of the arena, as llama.cpp binds them."""
    keys = {"metrics": {"peak": r"peak_kib: (\d+)"}, "timeout": "5m"}
    sound, faulty = (
        playing(target, f"model:{DISPATCHES}:{VALUES}:{at}:{ranges}", **keys) for at in (0, FAULTY)
    )
    plain = sound.attempt(None)
    tracemalloc.start()
    started = time.perf_counter()
    found = search(sound, faulty)
    duration_s, agent_bytes = time.perf_counter() - started, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    difference = found.last.difference
    assert (difference.dispatch, difference.index, difference.inputs_agreed) == (FAULTY, 17, True), difference
    assert len(found.gaps) == (ranges == "open") and found.errors.keys() >= set(range(1, FAULTY)), found.gaps
    attempts = [side for sides in found.passes for side in sides]
    pulled_mib = [each.captured.transferred_bytes / (1 << 20) for each in attempts]
    added_mib = (max(each.metrics["peak"] for each in attempts) - plain.metrics["peak"]) / 1024
    yield Figure(f"with {ranges} ranges, passes", len(found.passes), "", at_most=MOST_PASSES)
    yield Figure("the program's peak memory", plain.metrics["peak"] / 1024, "MiB")
    yield Figure("capture adds", added_mib, "MiB", at_most=1.1 * BUDGET_MIB)
    yield Figure("the agent's peak allocations", agent_bytes / 1e6, "MB", at_most=LIMIT_MB)
    yield Figure("the most that one pass pulls from one side", max(pulled_mib), "MiB", at_most=BUDGET_MIB)
    yield Figure("all passes, from both sides", sum(pulled_mib), "MiB", at_most=2.5 * 1024)
    yield Figure("the program without capture", plain.duration_s, "s")
    yield Figure("the whole search, over that", duration_s / plain.duration_s, "times")


def deployed(link: Transport, files: dict[str, bytes], blobs: BlobStore) -> Target:
    stored = {
        name: File(sha256=blobs.put([data]), size=len(data), executable=True) for name, data in files.items()
    }
    payload = Payload(workdir="capture", bundle=blobs.put_bundle(Bundle(files=stored)), paths=(".",))
    placed = deploy(link, payload, blobs, limit_bytes=1 << 30)
    return Target(
        link=link,
        facts=HOST,
        folder=placed.folder,
        bundle=placed.bundle,
        blobs=blobs,
        order=lambda: Order.CONTINUE,
        check=lambda: None,
    )
