"""The tracer as it lies on one device, and the variables that bring it into a program."""

from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path

from testrack.agent.tracer.watch import Watch, doubt
from testrack.core import elf
from testrack.core.errors import InputError
from testrack.core.record import Record

CHANNEL = "TESTRACK_TRACE"
INHERITED = ("XDG_CONFIG_DIRS", "LD_PRELOAD", "VK_IMPLICIT_LAYER_PATH")
"""The variables that the tracer adds to."""
_SILENT_WITNESS = "the tracer's witness did not start; the program must be linked dynamically, with glibc"


class Kit(Record):
    unobserved: str = _SILENT_WITNESS
    """What holds for a program in which neither the witness nor the stand-in speaks."""
    layers: tuple[str, ...] = ()
    """The folders of the tracer's layer, and of the validation layer if it is wanted."""
    witness: str = ""
    relay: str = ""
    libraries: str = ""
    """A folder with the stand-in, or with the C++ runtime of the validation layer."""
    capture: str = ""
    """The file that a capture goes into."""
    inherited: dict[str, str] = {}
    """The device's own values."""

    @property
    def is_on(self) -> bool:
        return bool(self.layers or self.libraries)

    def enter(self, env: Mapping[str, str], pipe: str, foreign: str = "") -> tuple[Watch, dict[str, str]]:
        """For one program: its watch, and `env` with the tracer. A `foreign` one cannot load the witness."""
        watch = Watch(doubt("foreign", foreign) if foreign and self.witness else self.unobserved)
        if not self.is_on:
            return watch, dict(env)
        given = self.inherited | dict(env)
        lists = {}
        if self.layers:
            lists["XDG_CONFIG_DIRS"] = [given.get("XDG_CONFIG_DIRS") or "/etc/xdg", *self.layers]
        if self.layers and (only := given.get("VK_IMPLICIT_LAYER_PATH")):
            lists["VK_IMPLICIT_LAYER_PATH"] = [
                only,
                *(f"{each}/vulkan/implicit_layer.d" for each in self.layers),
            ]
        if self.witness and not foreign:
            lists["LD_PRELOAD"] = [given.get("LD_PRELOAD", ""), self.witness]
        if self.libraries:
            lists["LD_LIBRARY_PATH"] = [self.libraries, given.get("LD_LIBRARY_PATH", "")]
        added = {name: ":".join(filter(None, parts)) for name, parts in lists.items()}
        if self.layers[1:]:
            # By default the layer drops a message after the tenth time, and later tests would pass.
            added |= {"TESTRACK_VALIDATE": "1", "VK_LAYER_DUPLICATE_MESSAGE_LIMIT": "0"}
        if self.capture:
            added["TESTRACK_CAPTURE"] = self.capture
        return watch, {**env, **added, CHANNEL: f"{watch.sieve.mark}:{pipe}"}


@lru_cache(maxsize=4096)
def is_foreign(program: Path) -> bool:
    """It is static, or for another architecture or C library than this host's."""
    try:
        return elf.is_elf(program) and elf.loader(program) != _own_loader()
    except InputError:
        return True


@cache
def _own_loader() -> str | None:
    return elf.loader(Path("/bin/sh"))
