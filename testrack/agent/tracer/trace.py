"""What the tracer saw during one test, before its modules have names."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple


class Module(NamedTuple):
    """A SPIR-V module. The size, and the bound in its header, find it inside a binary."""

    sha256: str
    size_bytes: int
    id_bound: int
    body_hash: int = 0
    """It finds a module whose declarations were changed as it was loaded."""


@dataclass(kw_only=True)
class Trace:
    unobserved: str = ""
    """Why the tracer may have missed something. Empty only with evidence that it did not."""
    has_instance: bool = False
    called: set[str] = field(default_factory=set)
    """The names of the physical devices on which the test made any call."""
    submissions: Counter[str] = field(default_factory=Counter)
    """By the name of the physical device."""
    dispatches: int = 0
    executions: list[int] = field(default_factory=list)
    """Under capture, the number that each dispatch has in its file."""
    draws: int = 0
    modules: Counter[Module] = field(default_factory=Counter)
    set_up_modules: set[Module] = field(default_factory=set)
    loaded: set[Module] = field(default_factory=set)
    """Those of which it made a shader module, a shader object or a pipeline."""
    set_up_loaded: set[Module] = field(default_factory=set)
    last_submitted: tuple[Module, ...] = ()
    """Those of the last submission that had any, in the order of their last use."""
    peak_memory_bytes: int = 0
    is_device_lost: bool = False
    validation_errors: list[str] = field(default_factory=list)
    """The layer's messages, each after its VUID and a colon."""
    lacks_validation: bool = False
    """It made an instance without the validation layer, which was asked for."""

    def take_set_up(self, other: "Trace", *, is_all_shared: bool = False) -> None:
        """With `is_all_shared`, what the other did itself was a set-up too."""
        self.set_up_modules, self.set_up_loaded = other.set_up_modules, other.set_up_loaded
        if is_all_shared:
            self.set_up_modules = other.set_up_modules | other.modules.keys()
            self.set_up_loaded = other.set_up_loaded | other.loaded
