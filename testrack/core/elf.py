"""What an ELF binary says about itself."""

import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection
from elftools.elf.segments import InterpSegment, NoteSegment

from testrack.core.errors import InputError

MAGIC = b"\x7fELF"

_ABIS = {
    ("EM_X86_64", 64): "x86_64",
    ("EM_X86_64", 32): "x32",
    ("EM_386", 32): "x86",
    ("EM_AARCH64", 64): "arm64-v8a",
    ("EM_ARM", 32): "armeabi-v7a",
    ("EM_RISCV", 64): "riscv64",
}
# pyelftools names a note's type as if its owner were GNU. Android's type 1 starts with the API level.
_ANDROID_IDENT = ("Android", "NT_GNU_ABI_TAG")
_UNRELEASED_API = 10_000
_CODE = SH_FLAGS.SHF_EXECINSTR
# pyelftools seeks and reads wherever a damaged header points.
_DAMAGE = (ELFError, OverflowError, ValueError, OSError)


def is_elf(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(MAGIC)) == MAGIC


def architecture(path: Path) -> str | None:
    """The Android ABI that a binary is built for, or None for a script or any other file."""
    if not is_elf(path):
        return None
    with path.open("rb") as stream, _refusing_damage(str(path)):
        binary = ELFFile(stream)
    machine = str(binary["e_machine"])
    return _ABIS.get((machine, binary.elfclass), machine.removeprefix("EM_").lower())


def loader(path: Path) -> str | None:
    """The dynamic linker that a binary names, or None for a static one or any other file."""
    if not is_elf(path):
        return None
    with path.open("rb") as stream, _refusing_damage(str(path)):
        named = (each for each in ELFFile(stream).iter_segments() if isinstance(each, InterpSegment))
        return next((each.get_interp_name() for each in named), None)


def api_level(path: Path) -> int | None:
    """The version of Android that a program or library is built for, if it says."""
    with suppress(InputError), path.open("rb") as stream, _refusing_damage(str(path)):
        segments = (each for each in ELFFile(stream).iter_segments() if isinstance(each, NoteSegment))
        for note in (note for segment in segments for note in segment.iter_notes()):
            if (note["n_name"], note["n_type"]) == _ANDROID_IDENT:
                level = int.from_bytes(note["n_descdata"][:4], "little")
                return level if level < _UNRELEASED_API else None
    return None


class Linkage(NamedTuple):
    architecture: str
    needed: tuple[str, ...] = ()
    search: tuple[str, ...] = ()
    search_comes_first: bool = False
    """Before LD_LIBRARY_PATH, as DT_RPATH does and DT_RUNPATH does not."""


def linkage(path: Path) -> Linkage | None:
    """None for anything but a sound program or shared library: test data can be a damaged one."""
    with suppress(InputError), path.open("rb") as stream, _refusing_damage(str(path)):
        if (machine := architecture(path)) and (binary := ELFFile(stream))["e_type"] in ("ET_EXEC", "ET_DYN"):
            segments = (each for each in binary.iter_segments() if isinstance(each, DynamicSegment))
            tags = [vars(tag) for segment in segments for tag in segment.iter_tags()]
            needed, old, new = (
                [tag[key] for tag in tags if key in tag] for key in ("needed", "rpath", "runpath")
            )
            search = tuple(folder for folders in new or old for folder in folders.split(":"))
            return Linkage(machine, tuple(needed), search, search_comes_first=not new)
    return None


class ElfSection(NamedTuple):
    name: str
    offset: int
    size_bytes: int
    is_code: bool


def sections(name: str, path: Path) -> list[ElfSection]:
    """Those that have bytes in the file, if it is a binary."""
    if not is_elf(path):
        return []
    with path.open("rb") as stream, _refusing_damage(name):
        return [
            ElfSection(each.name, each["sh_offset"], each["sh_size"], bool(each["sh_flags"] & _CODE))
            for each in ELFFile(stream).iter_sections()
            if each["sh_type"] != "SHT_NOBITS"
        ]


def symbols_at(name: str, data: bytes, offsets: Collection[int]) -> dict[int, str]:
    """The symbols that start at these file offsets. A stripped binary has few or none."""
    with _refusing_damage(name):
        return dict(_symbols_at(ELFFile(io.BytesIO(data)), offsets))


def _symbols_at(binary: ELFFile, offsets: Collection[int]) -> Iterator[tuple[int, str]]:
    parts = list(binary.iter_sections())
    places = {
        (index, section["sh_addr"] + offset - section["sh_offset"]): offset
        for index, section in enumerate(parts)
        for offset in offsets
        if section["sh_offset"] <= offset < section["sh_offset"] + section["sh_size"]
    }
    addresses = {address for _, address in places}
    for table in parts:
        if not isinstance(table, SymbolTableSection):
            continue
        for index, address in enumerate(_addresses(table, binary.elfclass)):
            if address in addresses:
                symbol = table.get_symbol(index)
                offset = places.get((symbol["st_shndx"], address))
                # Arm marks the start of any data with a symbol named $d.
                if offset is not None and symbol.name and not symbol.name.startswith("$"):
                    yield offset, symbol.name


def _addresses(table: SymbolTableSection, bits: int) -> Iterator[int]:
    """Each symbol's st_value. Parsing every symbol of a large binary would take seconds."""
    width = bits // 8
    entries = table.data()
    for start in range(width, len(entries), table["sh_entsize"]):
        yield int.from_bytes(entries[start : start + width], "little")


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"{name} is a damaged ELF file ({error}); build or copy it again.") from error
