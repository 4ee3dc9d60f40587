"""Which of a suite's files holds a module that the tracer saw."""

import hashlib
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from device_agent.tracer.trace import Module
from jobs import elf
from jobs.blobs import BlobStore
from jobs.bundle import Bundle
from jobs.errors import InputError
from jobs.vulkan.spirv import Needs, embedded_names, read_module

_ID_BOUND = struct.Struct("<12xI")
_UNNAMED_DIGITS = 12


class Named(NamedTuple):
    names: tuple[str, ...]
    """Several files can hold one module."""
    needs: Needs | None


class _Place(NamedTuple):
    name: str
    path: str
    offset: int


class ModuleNames:
    """The shader table's names come first, then those of other files, then those inside programs.

    `own` are the suite's files, `shared` all in its folder, and `listed` the paths of the job's shader table.
    """

    def __init__(self, own: Bundle, shared: Bundle, listed: Sequence[str], blobs: BlobStore) -> None:
        self._own, self._shared, self._listed_paths, self._blobs = own, shared, listed, blobs
        self._known: dict[Module, Named] = {}

    def of(self, module: Module) -> Named:
        if module not in self._known:
            self._known[module] = self._find(module)
        return self._known[module]

    @cached_property
    def _listed(self) -> set[str]:
        return set(self._shared.under(self._listed_paths).files)

    @cached_property
    def _by_digest(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name, file in sorted(self._shared.files.items()):
            names.setdefault(file.sha256, []).append(name)
        return names

    @cached_property
    def _binaries(self) -> dict[str, Path]:
        self._blobs.fetch(self._own.digests())
        paths = {name: self._blobs.path(file.sha256) for name, file in sorted(self._own.files.items())}
        return {name: path for name, path in paths.items() if elf.is_elf(path)}

    def _find(self, module: Module) -> Named:
        files = [_Place(name, name, 0) for name in self._by_digest.get(module.sha256, ())]
        listed = [place for place in files if place.path in self._listed]
        embedded = [*self._embedded(module, listed_only=bool(files))]
        listed += [place for place in embedded if place.path in self._listed]
        if not (places := listed or files or embedded):
            return Named((f"sha256:{module.sha256[:_UNNAMED_DIGITS]}",), None)
        needs = None
        with suppress(InputError):
            needs = read_module(places[0].name, self._read(places[0], module))
        return Named(tuple(place.name for place in places), needs)

    def _embedded(self, module: Module, *, listed_only: bool) -> Iterator[_Place]:
        for path, blob in self._binaries.items():
            if path in self._listed or not listed_only:
                for place in _by_id_bound(path, blob).get(module.id_bound, ()):
                    if hashlib.sha256(self._read(place, module)).hexdigest() == module.sha256:
                        yield place

    def _read(self, place: _Place, module: Module) -> bytes:
        digest = self._shared.files[place.path].sha256
        self._blobs.fetch([digest])
        with self._blobs.path(digest).open("rb") as file:
            file.seek(place.offset)
            return file.read(module.size_bytes)


@lru_cache(maxsize=256)
def _by_id_bound(path: str, blob: Path) -> dict[int, list[_Place]]:
    data = blob.read_bytes()
    places: dict[int, list[_Place]] = {}
    for offset, name in embedded_names(path, data).items():
        places.setdefault(_ID_BOUND.unpack_from(data, offset)[0], []).append(_Place(name, path, offset))
    return places
