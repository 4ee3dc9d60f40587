"""Whether `testrack diverge` names the dispatch and the value at which a fault was planted in the example."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.figures import Figure, seconds
from tests.end_to_end.desk import REPOSITORY, Desk
from tests.end_to_end.planting import planted

TRIALS = 30
ENGINE = "examples/vulkan-engine"
# As in divergence.cpp.
ROWS, LAYERS, FIRST_WIDTH = 8, 8, 16
LAYER = ("linear", "relu", "add", "softmax", "texture_write", "texture_read")
FAULTS = ("value + 0.5", "value * 1.01 + sign(value + 1e-9) * 1e-3", "uintBitsToFloat(0x7fc00000u)")
SOUND = (
    "NetworkTest.deep",
    "NetworkTest.two_layers_fused",
    "SoftmaxTest.large_values_do_not_overflow",
    "VulkanComputeAPITest.texture_tensor_ubo_metadata_budget_test",
    "classification",
)


def measure(scratch: Path) -> Iterator[Figure]:
    desk = Desk(scratch)
    desk.copy(REPOSITORY / "configs", "configs")
    engine = desk.copy(REPOSITORY / ENGINE, ENGINE)
    with (engine / "tests/operators_test.cpp").open("a") as tests:
        tests.write(f"namespace engine {{\n{Path(__file__).with_suffix('.cpp').read_text()}}}\n")

    def answer(test: str, *options: str) -> Any:
        words = ("--test", test, "--virtual", "lavapipe", "--out", desk.out, *options)
        return desk.testrack("diverge", "configs/lavapipe-ci.yaml", *words).report["answer"]

    sides = [("--reference", "swiftshader"), ("--repeat", "2")]
    endings = [answer(test, *options)["ending"] for test in SOUND for options in sides]
    yield Figure(
        "sound tests called the same", endings.count("same"), f"of {len(endings)}", at_least=len(endings)
    )
    yield Figure("one whole command", seconds(lambda: answer(SOUND[0], *sides[0])), "s")
    draw, right = random.Random(1), 0
    for _ in range(TRIALS):
        layer, step = draw.randrange(LAYERS), draw.randrange(len(LAYER))
        count = ROWS * (FIRST_WIDTH + layer)
        index = draw.randrange(count)
        with planted(engine, LAYER[step], count=count, index=index, wrong=draw.choice(FAULTS)):
            found = answer(SOUND[0], *sides[0])
        truth = ("found", len(LAYER) * layer + step + 1, f"out/shaders/{LAYER[step]}.spv", index)
        right += tuple(found[key] for key in ("ending", "dispatch", "shader", "index")) == truth
    yield Figure("planted faults found at their dispatch and value", right, f"of {TRIALS}", at_least=TRIALS)
