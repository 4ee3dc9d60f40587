"""Which of a suite's files holds a module that the tracer saw."""

import hashlib
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import NamedTuple

from testrack.agent.tracer.trace import Module
from testrack.core import elf
from testrack.core.errors import InputError
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle
from testrack.core.vulkan.instructions import body_hash, instructions
from testrack.core.vulkan.spirv import Needs, read_module
from testrack.core.vulkan.stored import embedded_headers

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
    def _binaries(self) -> dict[str, str]:
        self._blobs.fetch(self._own.digests())
        digests = {name: file.sha256 for name, file in sorted(self._own.files.items())}
        return {name: digest for name, digest in digests.items() if elf.is_elf(self._blobs.path(digest))}

    @cached_property
    def _spv_by_id_bound(self) -> dict[int, list[_Place]]:
        names = {*self._own.files, *self._listed}
        digests = {name: self._shared.files[name].sha256 for name in names if name.lower().endswith(".spv")}
        self._blobs.fetch(digests.values())
        places: dict[int, list[_Place]] = {}
        for name in sorted(digests):
            if len(header := self._read(place := _Place(name, name, 0), _ID_BOUND.size)) == _ID_BOUND.size:
                places.setdefault(_ID_BOUND.unpack(header)[0], []).append(place)
        return places

    def _find(self, module: Module) -> Named:
        files = [_Place(name, name, 0) for name in self._by_digest.get(module.sha256, ())]
        found = files + [
            place
            for place in self._embedded(module, listed_only=bool(files))
            if hashlib.sha256(self._read(place, module.size_bytes)).hexdigest() == module.sha256
        ]
        found = found or self._originals(module)
        if not (places := [place for place in found if place.path in self._listed] or found):
            return Named((f"sha256:{module.sha256[:_UNNAMED_DIGITS]}",), None)
        needs = None
        with suppress(InputError):
            needs = read_module(places[0].name, self._code(places[0], module))
        return Named(tuple(place.name for place in places), needs)

    def _originals(self, module: Module) -> list[_Place]:
        """llama.cpp adds a rounding mode to each module that it loads. If two fit, neither counts."""
        by_code: dict[bytes, list[_Place]] = {}
        files = self._spv_by_id_bound.get(module.id_bound, ())
        for place in (*files, *self._embedded(module, listed_only=False)):
            with suppress(InputError):
                if body_hash(memoryview(code := self._code(place, module))) == module.body_hash:
                    by_code.setdefault(code, []).append(place)
        return next(iter(by_code.values())) if len(by_code) == 1 else []

    def _embedded(self, module: Module, *, listed_only: bool) -> Iterator[_Place]:
        for path, digest in self._binaries.items():
            if path in self._listed or not listed_only:
                yield from _by_id_bound(self._blobs, path, digest).get(module.id_bound, ())

    def _code(self, place: _Place, like: Module) -> bytes:
        data = self._read(place, 2 * like.size_bytes)
        words = memoryview(data)[: len(data) // 4 * 4]
        return data[: instructions(place.name, words, embedded=place.name != place.path)[1]]

    def _read(self, place: _Place, size_bytes: int) -> bytes:
        digest = self._shared.files[place.path].sha256
        self._blobs.fetch([digest])
        with self._blobs.path(digest).open("rb") as file:
            file.seek(place.offset)
            return file.read(size_bytes)


@lru_cache(maxsize=256)
def _by_id_bound(blobs: BlobStore, path: str, digest: str) -> dict[int, list[_Place]]:
    places: dict[int, list[_Place]] = {}
    for name, offset, id_bound in embedded_headers(blobs, path, digest):
        places.setdefault(id_bound, []).append(_Place(name, path, offset))
    return places
