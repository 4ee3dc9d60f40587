"""Which tests used each shader on which GPU, in bounded memory however many there are."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from testrack.core.devices import Gpu
from testrack.messages.results import Result

_MOST_NAMED = 20


class UsingTest(NamedTuple):
    id: int
    test: str


@dataclass
class Users:
    tests: int = 0
    uses: int = 0
    first: list[UsingTest] = field(default_factory=list)


class ShaderUsers:
    def __init__(self, results: Iterable[Result] = ()) -> None:
        self.by_shader: dict[str, dict[str, Users]] = {}
        """Then by GPU."""
        for result in results:
            self.add(result)

    @property
    def gpus(self) -> list[str]:
        return sorted({gpu for by_gpu in self.by_shader.values() for gpu in by_gpu})

    def add(self, result: Result) -> None:
        for shader, uses in result.gpu_use.shader_counts.items() if result.gpu_use else ():
            users = self.by_shader.setdefault(shader, {}).setdefault(str(Gpu.of(result)), Users())
            users.tests += 1
            users.uses += uses
            if len(users.first) < _MOST_NAMED:
                users.first.append(UsingTest(result.id, result.test))
