"""Which shared libraries a program needs, and where they are, as its ELF file and theirs tell it."""

import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from testrack.core import elf
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle

NEARBY_FOLDERS = ("../lib", "../lib64", "lib")
"""Seen from a program, where an installation keeps its libraries."""

# Whole names, since a project may have a libvulkan_backend.so, or on Linux a libutil.so or a liblog.so.
_DRIVERS = re.compile(
    r"lib(?:vulkan|vk_swiftshader|OpenCL|EGL|GL|GLX|GLESv\w+|GLdispatch|cuda|nvidia-.*)\.so(?:\.\d+)*"
)
_OF_LINUX = re.compile(r"ld-(?:linux|musl).*|lib(?:c|m|dl|rt|pthread|util|resolv|mvec|anl)\.so\.[0-26]")
_OF_ANDROID = re.compile(r"lib(?:c|m|dl|log|android|nativewindow|mediandk)\.so")
_ORIGIN = re.compile(r"\$ORIGIN\b|\$\{ORIGIN\}")

Read = Callable[[str], elf.Linkage | None]
"""None where there is no ELF file that may be taken."""
Guess = Callable[[str, str], Iterable[str]]
"""From a library's name and the program's path, further paths to try."""


class Libraries(NamedTuple):
    found: list[str]
    others: list[str]
    """The names of those that the device must have."""


def is_for_android(linkage: elf.Linkage) -> bool:
    return "libc.so" in linkage.needed


def libraries_of(program: str, read: Read, search: Sequence[str], guess: Guess = lambda *_: ()) -> Libraries:
    """Looks where the dynamic linker would: the files' own paths, then `search`, then beside the program."""
    if not (linkage := read(program)):
        return Libraries([], [])
    system = _OF_ANDROID if is_for_android(linkage) else _OF_LINUX
    paths: dict[str, str | None] = {}
    waiting = [(program, linkage, [*search, posixpath.dirname(program)])]
    for path, each, inherited in waiting:  # It grows.
        own = [posixpath.dirname(path).join(_ORIGIN.split(folder)) for folder in each.search]
        folders = [*own, *inherited] if each.search_comes_first else [*search, *own, *inherited]
        for name in (name for name in each.needed if name not in paths):
            paths[name] = None
            if system.fullmatch(name) or _DRIVERS.fullmatch(name) or "/" in name:
                continue
            for candidate in _candidates(name, folders, guess, program):
                if (library := read(candidate)) and library.architecture == linkage.architecture:
                    paths[name] = candidate
                    waiting.append((candidate, library, folders))
                    break
    return Libraries([*filter(None, paths.values())], [name for name, path in paths.items() if not path])


def _candidates(name: str, folders: Iterable[str], guess: Guess, program: str) -> Iterable[str]:
    yield from (posixpath.join(folder, name) for folder in folders if folder.startswith("/"))
    yield from guess(name, program)


def libraries_in(bundle: Bundle, blobs: BlobStore, program: str, search: Iterable[str]) -> Libraries:
    """The same among stored files. `search` holds folders of the bundle."""

    def read(path: str) -> elf.Linkage | None:
        file = bundle.files.get(posixpath.normpath(path).lstrip("/"))
        return _stored_linkage(blobs, file.sha256) if file else None

    def nearby(name: str, program: str) -> list[str]:
        return [f"{posixpath.dirname(program)}/{folder}/{name}" for folder in NEARBY_FOLDERS]

    found, others = libraries_of(f"/{program}", read, [f"/{folder}" for folder in search], nearby)
    return Libraries([posixpath.normpath(path).lstrip("/") for path in found], others)


@lru_cache(maxsize=4096)
def _stored_linkage(blobs: BlobStore, digest: str) -> elf.Linkage | None:
    blobs.fetch([digest])
    return elf.linkage(blobs.path(digest))
