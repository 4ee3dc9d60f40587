"""Seeded one-token faults in GLSL: an operator, a constant or an index."""

import random
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

_OPERATORS = {"+": "-", "-": "+", "*": "+", "/": "%", "%": "/", "+=": "-=", ">": "<", ">=": "<", ">>": "<<"}
_KINDS = {
    "operator": (r"(?<= )(?:\+=|>=|>>|[-+*/%>])(?= )", _OPERATORS.__getitem__),
    "constant": (
        r"(?<![\w.])\d+(?:\.\d+)?\b",
        lambda number: str((float if "." in number else int)(number) + 1),
    ),
    "index": (r"(?<=\w\[)[a-z][^][]*(?=\])", lambda index: f"({index}) / 2"),
}
# Bindings and capabilities are no arithmetic, and a wrong one is undefined behaviour.
_NOT_CODE = re.compile(r"^(?:#|layout\(binding|spirv_instruction).*|//.*", re.MULTILINE)


class Mutation(NamedTuple):
    file: Path
    start: int
    end: int
    replacement: str

    @contextmanager
    def applied(self) -> Iterator[None]:
        text = self.file.read_text()
        self.file.write_text(text[: self.start] + self.replacement + text[self.end :])
        try:
            yield
        finally:
            self.file.write_text(text)


def mutations(folder: Path, seed: int) -> Iterator[Mutation]:
    """Those that compile, and give other modules. The folder's files take turns."""
    chance, sound = random.Random(seed), _modules(folder)
    files = sorted([*folder.glob("*.comp"), *folder.glob("*.glsl")])
    for turn in zip_longest(*(_shuffled(file, chance) for file in files)):
        for mutation in filter(None, turn):
            with mutation.applied():
                modules = _modules(folder)
            if all(modules) and modules != sound:
                yield mutation


def _shuffled(file: Path, chance: random.Random) -> list[Mutation]:
    code = _NOT_CODE.sub(lambda found: " " * len(found[0]), file.read_text())
    every = [
        Mutation(file, found.start(), found.end(), replace(found[0]))
        for pattern, replace in _KINDS.values()
        for found in re.finditer(pattern, code)
    ]
    return chance.sample(every, len(every))


def _modules(folder: Path) -> list[bytes]:
    """Empty for a shader that does not compile."""
    commands = (
        ["glslc", "--target-env=vulkan1.1", "-o", "-", each] for each in sorted(folder.glob("*.comp"))
    )
    return [subprocess.run(each, capture_output=True, check=False, timeout=60).stdout for each in commands]
