"""The SPIR-V in a blob. A binary is searched once, and not again by every run."""

import zlib
from functools import cache
from pathlib import Path

from testrack.core import elf
from testrack.core.storage.blobs import BlobStore
from testrack.core.vulkan import instructions, spirv, symbols, tables
from testrack.core.vulkan.spirv import Needs, StoredModule

_ID_BOUND = slice(12, 16)


def stored_modules(blobs: BlobStore, name: str, digest: str) -> dict[str, StoredModule]:
    """As `modules_in`."""
    if not elf.is_elf(blobs.path(digest)):
        return spirv.modules_in(name, blobs.read(digest))

    def search() -> object:
        kinds: dict[Needs, int] = {}
        rows = [
            (key.removeprefix(name), kinds.setdefault(module.needs, len(kinds)), *module[1:])
            for key, module in spirv.modules_in(name, blobs.read(digest)).items()
        ]
        return [needs.model_dump() for needs in kinds], rows

    kinds, rows = blobs.notes.recall(digest, f"modules-{_edition()}", search)
    needs = [Needs.model_validate(kind) for kind in kinds]
    return {name + key: StoredModule(needs[kind], *rest) for key, kind, *rest in rows}


def embedded_headers(blobs: BlobStore, name: str, digest: str) -> list[tuple[str, int, int]]:
    """The name, offset and id bound of all that starts like a module in an ELF binary, even if malformed."""

    def search() -> object:
        data = memoryview(content := blobs.read(digest))
        return [
            (key.removeprefix(name), offset, int.from_bytes(data[offset:][_ID_BOUND], "little"))
            for offset, key in spirv.embedded_names(name, content).items()
        ]

    rows = blobs.notes.recall(digest, f"headers-{_edition()}", search)
    return [(name + key, offset, id_bound) for key, offset, id_bound in rows]


@cache
def _edition() -> int:
    """Another release may read the same bytes differently."""
    sources = (__file__, tables.PATH, *(module.__file__ for module in (elf, instructions, spirv, symbols)))
    return zlib.crc32(b"".join(Path(str(source)).read_bytes() for source in sources))
