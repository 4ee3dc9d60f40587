"""The same work on a sandboxed SwiftShader device, with the tracer and with `trace: false`."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.figures import Figure, seconds
from benchmarks.sleeping_cases import call, passed, write_job
from testrack.agent.batch import execute
from testrack.agent.deploy.transfer import deploy
from testrack.agent.execution.runner import Target
from testrack.agent.transport import Transport
from testrack.agent.virtual.rack import virtual_devices
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle, File
from testrack.core.wire.events import Attempt
from testrack.core.wire.work import Order, Payload
from tests.agent.tracer.stage import HOST, shader
from tests.agent.work import suite_work
from tests.end_to_end.desk import REPOSITORY, Desk

DISPATCHES = 21_000
CASES = 2000
COMMANDS = 200
ENGINE = "bin/vulkan_engine_test"
SUITES = {"tests of a model's size": "*LayerTest.*", "tiny tests": "*OperatorTest.*:NetworkTest.*"}
LAYERS = """
namespace engine {
struct LayerTest : GpuTest, testing::WithParamInterface<int> {};
TEST_P(LayerTest, runs) {
  const uint32_t width = 128 + 16 * GetParam();
  const Buffer &weights = upload(random(width * width)), &bias = upload(random(width));
  const Buffer sums = ops::linear(commands, upload(random(128 * width)), width, weights, bias, false);
  const Buffer active = ops::relu(commands, sums);
  const Buffer shares = ops::softmax(commands, active, width);
  commands.run();
}
INSTANTIATE_TEST_SUITE_P(Widths, LayerTest, testing::Range(0, 8));
}
"""


def measure(scratch: Path) -> Iterator[Figure]:
    folder = _built(scratch)
    with virtual_devices({"swiftshader": 1}, scratch) as rack:
        bench = _Bench(rack.links["swiftshader-1"], folder, BlobStore(scratch / "blobs"))
        for title, pattern in SUITES.items():
            (listed,) = execute(bench.target, suite_work(gtest=ENGINE, filter=pattern))
            plain, _, ratio = _in_turns(partial(bench.engine_s, listed.tests), rounds=41)
            yield Figure(f"{len(listed.tests)} {title}", plain, "s")
            yield Figure("traced, over that", ratio, "times", at_most=1.03)

        def commands_s(trace: bool) -> float:
            return seconds(lambda: bench.run(["t"] * COMMANDS, trace, "nothing", command=["true"]))

        plain, traced, _ = _in_turns(lambda trace: bench.call_us("record", trace), rounds=9)
        yield Figure("binding a pipeline and recording a dispatch", plain, "us")
        yield Figure("tracing adds", traced - plain, "us", at_most=1)
        plain, traced, _ = _in_turns(lambda trace: bench.call_us("submit", trace), rounds=9)
        yield Figure("a tiny submission and its wait, in a flood", plain, "us")
        yield Figure("tracing adds", traced - plain, "us")
        plain, traced, _ = _in_turns(commands_s, rounds=5)
        yield Figure(f"each of {COMMANDS} commands that do nothing", 1000 * plain / COMMANDS, "ms")
        yield Figure("tracing adds", 1000 * (traced - plain) / COMMANDS, "ms")
    desk = Desk(scratch / "desk")

    def cases_s(trace: bool) -> float:
        write_job(desk, [0] * CASES, suite={"trace": trace})
        return seconds(lambda: passed(desk.run(), CASES))

    plain, _, ratio = _in_turns(cases_s, rounds=5)
    yield Figure(f"the whole command for {CASES:,} instant cases", plain, "s")
    yield Figure("traced, over that", ratio, "times")


def _in_turns(cost: Callable[[bool], float], rounds: int) -> tuple[float, float, float]:
    """Medians of the cost without and with the tracer, and of their ratio. They take turns at going first."""
    cost(True)
    costs = [{trace: cost(trace) for trace in (turn % 2 == 0, turn % 2 == 1)} for turn in range(rounds)]
    plain, traced = (median(each[trace] for each in costs) for trace in (False, True))
    return plain, traced, median(each[True] / each[False] for each in costs)


def _built(scratch: Path) -> Path:
    source = shutil.copytree(
        REPOSITORY / "examples/vulkan-engine", scratch / "engine", ignore=shutil.ignore_patterns("out")
    )
    with (source / "tests/operators_test.cpp").open("a") as tests:
        tests.write(LAYERS)
    call("cmake", "-S", source, "--preset", "linux-x86_64")
    call("cmake", "--build", source / "out/build/linux-x86_64")
    folder = scratch / "files"
    shutil.copytree(source / "out/bin", folder / "bin")
    shutil.copytree(source / "out/shaders", folder / "out/shaders")
    call("g++", "-O1", Path(__file__).with_suffix(".cpp"), "-o", folder / "calls", "-lvulkan")
    (folder / "empty.spv").write_bytes(shader("comp"))
    return folder


class _Bench:
    def __init__(self, link: Transport, folder: Path, blobs: BlobStore) -> None:
        files = {
            str(path.relative_to(folder)): File(
                sha256=blobs.put_file(path), size=path.stat().st_size, executable=True
            )
            for path in folder.rglob("*")
            if path.is_file()
        }
        self._payload = Payload(workdir="tracing", bundle=blobs.put_bundle(Bundle(files=files)), paths=(".",))
        deployed = deploy(link, self._payload, blobs, limit_bytes=1 << 30)
        self.target = Target(
            link=link,
            facts=HOST,
            folder=deployed.folder,
            bundle=deployed.bundle,
            blobs=blobs,
            order=lambda: Order.CONTINUE,
            check=lambda: None,
        )

    def run(self, tests: list[str], trace: bool, seen: str, **keys: object) -> list[Attempt]:
        work = suite_work(tuple(tests), name="t", trace=trace, **keys)
        attempts = list(execute(self.target, work.model_copy(update={"payload": self._payload})))
        expected = [("passed", seen if trace else "unobserved")] * len(tests)
        assert [(each.outcome, each.gpu_use.seen) for each in attempts] == expected, attempts[0]
        return attempts

    def engine_s(self, tests: list[str], trace: bool) -> float:
        return seconds(lambda: self.run(tests, trace, "work", gtest=ENGINE))

    def call_us(self, mode: str, trace: bool) -> float:
        (attempt,) = self.run(
            ["t"], trace, "work", command=["./calls", mode], metrics={"ns": r"call_ns: (\S+)"}
        )
        assert attempt.gpu_use.dispatches == DISPATCHES * trace
        return attempt.metrics["ns"] / 1000
