"""Reading 1,000 SPIR-V modules and checking them against a device, beside spirv-dis on the same files."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure, seconds
from testrack.core.vulkan.coverage import coverage
from testrack.core.vulkan.profile import Profile
from testrack.core.vulkan.spirv import read_module

MODULES = 1000
STATEMENTS = range(20, 220, 20)
DEVICE = Profile(gpu="gpu", driver="driver", vulkan="1.1.0")


def compiled(statements: int) -> bytes:
    body = "".join(f"data[i + {n}] += sin(data[i * {n}]) * {n}.5;" for n in range(statements))
    source = f"""#version 450
        layout(local_size_x = {statements}) in;
        layout(binding = 0) buffer Data {{ float data[]; }};
        void main() {{ uint i = gl_GlobalInvocationID.x; {body} }}
    """
    command = ["glslc", "-fshader-stage=comp", "-o", "-", "-"]
    return subprocess.run(command, input=source.encode(), capture_output=True, check=True, timeout=60).stdout


def read(paths: list[Path]) -> None:
    coverage({path.name: read_module(path.name, path.read_bytes()) for path in paths}, {"device": DEVICE})


def disassemble(paths: list[Path]) -> None:
    for path in paths:
        subprocess.run(["spirv-dis", path], stdout=subprocess.DEVNULL, check=True, timeout=60)


def measure(scratch: Path) -> Iterator[Figure]:
    modules = [compiled(statements) for statements in STATEMENTS]
    paths = [scratch / f"{index}.spv" for index in range(MODULES)]
    size = sum(path.write_bytes(modules[index % len(modules)]) for index, path in enumerate(paths))
    ours_s, baseline_s = seconds(lambda: read(paths)), seconds(lambda: disassemble(paths))
    yield Figure("a module, on average", size / MODULES / 1000, "kB")
    yield Figure("spirv-dis", baseline_s, "s")
    yield Figure("testrack", ours_s, "s")
    yield Figure("faster than spirv-dis", baseline_s / ours_s, "times")
