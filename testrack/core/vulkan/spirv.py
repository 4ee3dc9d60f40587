"""Reads what a compiled SPIR-V module needs from a device."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from testrack.core import elf
from testrack.core.record import Record
from testrack.core.vulkan.instructions import MAGIC, Instructions, Op, instructions, version
from testrack.core.vulkan.symbols import short_names
from testrack.core.vulkan.tables import tables

# Programs also hold the magic number alone, so this takes a whole header and the first OpCapability.
_EMBEDDED = re.compile(re.escape(MAGIC) + rb"\x00.\x01\x00.{8}\x00{4}\x11\x00\x02\x00", re.DOTALL)
_MODEL_GL_COMPUTE = 5
_MODE_LOCAL_SIZE = 17
_MODE_LOCAL_SIZE_ID = 38
_BUILT_IN_WORKGROUP_SIZE = [11, 25]

Workgroup = tuple[int | None, ...]
"""Sizes in x, y and z; None where a specialization constant sets one."""


class Needs(Record):
    spirv: str = "1.0"
    capabilities: tuple[str, ...] = ()
    """Those declared, and those they imply."""
    unknown_capabilities: tuple[int, ...] = ()
    extensions: tuple[str, ...] = ()
    workgroups: tuple[Workgroup, ...] = ()
    """The distinct sizes of the compute entry points."""


class StoredModule(NamedTuple):
    needs: Needs
    sha256: str
    offset: int
    size_bytes: int


def spv_files(folder: Path) -> list[Path]:
    return sorted(folder.rglob("*.[sS][pP][vV]"))


def read_module(name: str, data: bytes) -> Needs:
    return _read(name, memoryview(data), embedded=False).needs


def read_modules(name: str, data: bytes) -> dict[str, Needs]:
    return {key: module.needs for key, module in modules_in(name, data).items()}


def modules_in(name: str, data: bytes) -> dict[str, StoredModule]:
    """A module under its own name, or each module in an ELF binary as `name@symbol` or `name@offset`."""
    if not data.startswith(elf.MAGIC):
        return {name: _read(name, memoryview(data), embedded=False)}
    modules = {}
    for offset, key in embedded_names(name, data).items():
        end = len(data) - (len(data) - offset) % 4
        modules[key] = _read(key, memoryview(data)[offset:end], embedded=True)._replace(offset=offset)
    return modules


def embedded_names(name: str, data: bytes) -> dict[int, str]:
    """The names of an ELF binary's modules, by their offsets."""
    offsets = [match.start() for match in _EMBEDDED.finditer(data)]
    unique = short_names(elf.symbols_at(name, data, offsets))
    return {offset: f"{name}@{unique.get(offset, hex(offset))}" for offset in offsets}


def _read(name: str, data: memoryview, *, embedded: bool) -> StoredModule:
    spirv = version(name, data)
    found, size_bytes = instructions(name, data, embedded=embedded)
    known = tables().capabilities
    numbers = {operands[0] for operands in found[Op.CAPABILITY]}
    declared = [known[number] for number in numbers if number in known]
    needs = Needs(
        spirv=spirv,
        capabilities=tuple(sorted({each for one in declared for each in (one.name, *one.implies)})),
        unknown_capabilities=tuple(sorted(number for number in numbers if number not in known)),
        extensions=tuple(sorted({_string(operands) for operands in found[Op.EXTENSION]})),
        workgroups=tuple(dict.fromkeys(_workgroups(found))),
    )
    return StoredModule(needs, hashlib.sha256(data[:size_bytes]).hexdigest(), 0, size_bytes)


def _string(operands: memoryview) -> str:
    return operands.tobytes().partition(b"\0")[0].decode(errors="replace")


def _workgroups(found: Instructions) -> Iterator[Workgroup]:
    # Mesh and task shaders have workgroups too, but under other limits.
    compute = {entry[1] for entry in found[Op.ENTRY_POINT] if entry[0] == _MODEL_GL_COMPUTE}
    constants = {constant[1]: constant[2] for constant in found[Op.CONSTANT]}
    built_in = {each[0] for each in found[Op.DECORATE] if each[1:].tolist() == _BUILT_IN_WORKGROUP_SIZE}
    composites = found[Op.CONSTANT_COMPOSITE] + found[Op.SPEC_CONSTANT_COMPOSITE]
    # A constant marked WorkgroupSize overrides every execution mode.
    override = next((composite[2:] for composite in composites if composite[1] in built_in), None)
    if compute and override:
        yield tuple(map(constants.get, override))
        return
    for entry, mode, *operands in found[Op.EXECUTION_MODE] + found[Op.EXECUTION_MODE_ID]:
        if entry in compute and mode == _MODE_LOCAL_SIZE:
            yield tuple(operands)
        elif entry in compute and mode == _MODE_LOCAL_SIZE_ID:
            yield tuple(map(constants.get, operands))
