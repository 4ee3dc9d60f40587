"""Whether a suite's files differ from an earlier pass's in nothing but shaders, and in which."""

import posixpath
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from jobs import elf
from jobs.build.shaders import STAGES
from jobs.bundle import Bundle, File
from jobs.errors import TestrackError
from jobs.vulkan.spirv import StoredModule, modules_in

_HOLDS_NO_PROGRAM_CODE = {*STAGES, ".glsl", ".glslh", ".hlsl", ".slang", ".wgsl", ".spv", ".spvasm", ".md"}

_BUILD_ID = re.compile(rb"\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0.{20}", re.DOTALL)

Locate = Callable[[str], Path]
"""From a digest to its file."""


class DoubtError(TestrackError):
    """Any test may be affected."""


def only_shaders_differ(old: Bundle, new: Bundle) -> bool:
    """For two source trees. Programs built from them then differ only by their shaders."""
    differing = {name for name, _ in old.files.items() ^ new.files.items()}
    suffixes = {posixpath.splitext(name)[1].lower() for name in differing}
    return old.links == new.links and suffixes <= _HOLDS_NO_PROGRAM_CODE


def replaced_modules(old: Bundle, new: Bundle, locate: Locate, *, is_code_unchanged: bool) -> set[str]:
    """The digests of the old modules that the new files no longer have in their place."""
    if odd := sorted(old.files.keys() ^ new.files.keys()):
        raise DoubtError(f"{odd[0]} was {'added' if odd[0] in new.files else 'removed'}")
    replaced: set[str] = set()
    for name, file in old.files.items():
        if file == (now := new.files[name]):
            continue
        before, after = (list(_modules(name, each, locate).values()) for each in (file, now))
        changed = {
            one.sha256 for one, other in zip(before, after, strict=False) if one.sha256 != other.sha256
        }
        if len(before) != len(after) or not changed:
            raise DoubtError(f"{name} changed")
        if not (is_code_unchanged or _rest(file, before, locate) == _rest(now, after, locate)):
            raise DoubtError(f"{name} may have changed in more than its shaders")
        replaced |= changed
    return replaced


def names_of(digests: set[str], own: Bundle, shared: Bundle, locate: Locate) -> set[str]:
    """Every name that a trace may have given these modules."""
    names = {name for name, file in shared.files.items() if file.sha256 in digests}
    for path, file in own.files.items() if digests else ():
        names |= {name for name, module in _modules(path, file, locate).items() if module.sha256 in digests}
    return names


def _modules(name: str, file: File, locate: Locate) -> dict[str, StoredModule]:
    return _read(name, locate(file.sha256))


@lru_cache(maxsize=8192)
def _read(name: str, blob: Path) -> dict[str, StoredModule]:
    return modules_in(name, blob.read_bytes()) if name.lower().endswith(".spv") or elf.is_elf(blob) else {}


def _rest(file: File, modules: list[StoredModule], locate: Locate) -> bytes:
    """The file without its modules, and without the build id, which is a hash of them too."""
    data = bytearray(locate(file.sha256).read_bytes())
    for module in reversed(modules):
        del data[module.offset : module.offset + module.size_bytes]
    return _BUILD_ID.sub(b"", data, count=1)
