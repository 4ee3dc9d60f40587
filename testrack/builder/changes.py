"""Whether a suite's files differ from an earlier pass's in nothing but shaders, and in which."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from testrack.builder.shaders import STAGES
from testrack.core import elf
from testrack.core.errors import TestrackError
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import LISTING_SUFFIX, Bundle, File
from testrack.core.vulkan.spirv import StoredModule
from testrack.core.vulkan.stored import stored_modules

_SHADER_SOURCES = {*STAGES, ".glsl", ".glslh", ".hlsl", ".slang", ".wgsl"}
_HOLDS_NO_PROGRAM_CODE = {*_SHADER_SOURCES, ".spv", ".spvasm", ".md"}
_C_SOURCES = {".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".ipp", ".in"}
_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*["<]([^">\n]+)')
_BUILD_FOLDER = re.compile(rb"/builds/[0-9a-f]{20}-[0-9a-f]{20}/")
_DERIVED_SECTIONS = (".note.gnu.build-id", ".gnu_debuglink", ".debug_")

Trees = tuple[Bundle, Bundle]
"""The old and the new source, from which one recipe built the programs."""


class DoubtError(TestrackError):
    """Any test may be affected."""


def replaced_modules(old: Bundle, new: Bundle, blobs: BlobStore, trees: Trees | None = None) -> set[str]:
    """The digests of the old modules that the new files no longer have in their place."""
    if odd := sorted(old.files.keys() ^ new.files.keys()):
        raise DoubtError(f"{odd[0]} was {'added' if odd[0] in new.files else 'removed'}")
    replaced: set[str] = set()
    moved = []
    for name, file in old.files.items():
        if file == (now := new.files[name]):
            continue
        paths = blobs.path(file.sha256), blobs.path(now.sha256)
        before, after = (list(_modules(name, each, blobs).values()) for each in (file, now))
        pairs = list(zip(before, after, strict=False))
        changed = {one.sha256 for one, other in pairs if one.sha256 != other.sha256}
        is_explained = changed or _were_built_apart(name, *paths)
        if len(before) != len(after) or file.executable != now.executable or not is_explained:
            raise DoubtError(f"{name} changed")
        replaced |= changed
        if _suffix(name) == ".spv":
            continue
        if all(one.size_bytes == other.size_bytes for one, other in pairs):
            is_alike = _rest(name, paths[0], before) == _rest(name, paths[1], after)
        else:
            # What follows a module of another size has moved, and every address of it has changed.
            is_alike = _code_bytes(name, paths[0]) == _code_bytes(name, paths[1])
            moved.append(name)
        if not is_alike:
            raise DoubtError(f"{name} changed{' in more than its shaders' if changed else ''}")
    if moved and not (trees and _only_shaders_differ(*trees, blobs)):
        raise DoubtError(f"{moved[0]} may have changed in more than its shaders")
    return replaced


def names_of(digests: set[str], own: Bundle, shared: Bundle, blobs: BlobStore) -> set[str]:
    """Every name that a trace may have given these modules."""
    names = {name for name, file in shared.files.items() if file.sha256 in digests}
    for path, file in own.files.items():
        if elf.is_elf(blobs.path(file.sha256)):
            names |= {name for name, each in _modules(path, file, blobs).items() if each.sha256 in digests}
    return names


def _only_shaders_differ(old: Bundle, new: Bundle, blobs: BlobStore) -> bool:
    """A shader's source that C or C++ includes is program code too, and may include any other."""
    differing = {name for name, _ in old.files.items() ^ new.files.items()}
    if old.links != new.links or not set(map(_suffix, differing)) <= _HOLDS_NO_PROGRAM_CODE:
        return False
    code = (blobs.path(file.sha256) for name, file in new.files.items() if _suffix(name) in _C_SOURCES)
    included = (name for path in code for name in _INCLUDE.findall(path.read_bytes()))
    return not any(_suffix(name.decode(errors="replace")) in _SHADER_SOURCES for name in included)


def _suffix(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def _modules(name: str, file: File, blobs: BlobStore) -> dict[str, StoredModule]:
    may_have_some = _suffix(name) == ".spv" or elf.is_elf(blobs.path(file.sha256))
    return stored_modules(blobs, name, file.sha256) if may_have_some else {}


def _were_built_apart(name: str, old: Path, new: Path) -> bool:
    """Programs and CTest's listing name their build's folder, and each pull request has its own."""
    if not (name.endswith(LISTING_SUFFIX) or elf.is_elf(old)):
        return False
    return set(_BUILD_FOLDER.findall(old.read_bytes())) != set(_BUILD_FOLDER.findall(new.read_bytes()))


def _rest(name: str, blob: Path, modules: Sequence[StoredModule]) -> bytes:
    """The file with blanks for its modules and its build's folder, and for what is derived from them."""
    data = bytearray(blob.read_bytes())
    derived = [each for each in elf.sections(name, blob) if each.name.startswith(_DERIVED_SECTIONS)]
    for offset, size in ((each.offset, each.size_bytes) for part in (modules, derived) for each in part):
        data[offset : offset + size] = bytes(len(data[offset : offset + size]))
    return _BUILD_FOLDER.sub(b"/", data)


def _code_bytes(name: str, blob: Path) -> int:
    """It differs after almost any change to the compiler, or to a library that is linked in."""
    return sum(each.size_bytes for each in elf.sections(name, blob) if each.is_code)
