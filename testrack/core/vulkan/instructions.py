"""Splits a SPIR-V module into the instructions that say what it needs, and refuses a broken one."""

import hashlib
import struct
from enum import IntEnum

from testrack.core.errors import InputError

MAGIC = struct.pack("<I", 0x07230203)
_HEADER_WORDS = 5
_VERSIONS = {0x10000 | minor << 8: f"1.{minor}" for minor in range(7)}


class MalformedModuleError(InputError):
    def __init__(self, name: str, cause: str) -> None:
        super().__init__(f"{name} is not a valid SPIR-V module: {cause}.")


class Op(IntEnum):
    EXTENSION = 10
    EXT_INST_IMPORT = 11
    MEMORY_MODEL = 14
    ENTRY_POINT = 15
    EXECUTION_MODE = 16
    CAPABILITY = 17
    CONSTANT = 43
    CONSTANT_COMPOSITE = 44
    SPEC_CONSTANT_COMPOSITE = 51
    FUNCTION = 54
    FUNCTION_END = 56
    FUNCTION_CALL = 57
    DECORATE = 71
    EXECUTION_MODE_ID = 331


Instructions = dict[int, list[memoryview]]
"""The operands of each instruction, by opcode."""

_DECLARATIONS = {
    Op.CAPABILITY,
    Op.EXTENSION,
    Op.EXT_INST_IMPORT,
    Op.MEMORY_MODEL,
    Op.ENTRY_POINT,
    Op.EXECUTION_MODE,
    Op.EXECUTION_MODE_ID,
}
_FEWEST_OPERANDS: dict[int, int] = {
    Op.EXTENSION: 1,
    Op.MEMORY_MODEL: 2,
    Op.ENTRY_POINT: 3,
    Op.EXECUTION_MODE: 2,
    Op.CAPABILITY: 1,
    Op.CONSTANT: 3,
    Op.CONSTANT_COMPOSITE: 2,
    Op.SPEC_CONSTANT_COMPOSITE: 2,
    Op.FUNCTION: 4,
    Op.FUNCTION_END: 0,
    Op.FUNCTION_CALL: 3,
    Op.DECORATE: 2,
    Op.EXECUTION_MODE_ID: 2,
}


def version(name: str, data: memoryview) -> str:
    """The SPIR-V version in a module's header."""
    if not data:
        raise MalformedModuleError(name, "it is empty")
    if data[:4] == MAGIC[::-1]:
        raise MalformedModuleError(name, "its words are big-endian, and Vulkan takes the device's byte order")
    if data[:4] != MAGIC:
        raise MalformedModuleError(name, "it does not start with the magic number, so it may not be compiled")
    if len(data) % 4:
        raise MalformedModuleError(name, f"its {len(data)} bytes are not a whole number of words")
    if len(data) < _HEADER_WORDS * 4:
        raise MalformedModuleError(name, "it is cut short in its header")
    word = data.cast("I")[1]
    if word not in _VERSIONS:
        raise MalformedModuleError(name, f"there is no SPIR-V version {word >> 16}.{word >> 8 & 0xFF}")
    return _VERSIONS[word]


def instructions(name: str, data: memoryview, *, embedded: bool) -> tuple[Instructions, int]:
    """With the size in bytes. An embedded module states none, and ends with the last function it uses."""
    found: Instructions = {opcode: [] for opcode in _FEWEST_OPERANDS}
    words = data.cast("I")
    position, length = _HEADER_WORDS, len(words)
    while position < length:
        word = words[position]
        end, opcode = position + (word >> 16), word & 0xFFFF
        if end > length:
            raise MalformedModuleError(name, f"it is cut short in the instruction at word {position}")
        if end == position:
            raise MalformedModuleError(name, f"the instruction at word {position} has a length of zero")
        if opcode in found:
            if end - position <= _FEWEST_OPERANDS[opcode]:
                raise MalformedModuleError(name, f"the instruction at word {position} lacks operands")
            if opcode == Op.CAPABILITY and found[Op.MEMORY_MODEL]:
                raise MalformedModuleError(name, f"the capability at word {position} is declared too late")
            found[opcode].append(words[position + 1 : end])
            if embedded and opcode == Op.FUNCTION_END and not _missing(found):
                length = end
        position = end
    if missing := _missing(found):
        raise MalformedModuleError(name, f"it lacks {missing}, so it may be cut short")
    return found, length * 4


def body_hash(data: memoryview) -> int:
    """Of what follows the declarations of a module that `instructions` accepts, as the tracer reckons it."""
    words, position = data.cast("I"), _HEADER_WORDS
    while words[position] & 0xFFFF in _DECLARATIONS:
        position += words[position] >> 16
    return int.from_bytes(hashlib.sha256(words[position:]).digest()[:8])


def _missing(found: Instructions) -> str | None:
    if not found[Op.MEMORY_MODEL]:
        return "a memory model"
    if not found[Op.ENTRY_POINT]:
        return "an entry point"
    if len(found[Op.FUNCTION]) != len(found[Op.FUNCTION_END]):
        return "the end of a function"
    used = {entry[1] for entry in found[Op.ENTRY_POINT]} | {call[2] for call in found[Op.FUNCTION_CALL]}
    if used - {function[1] for function in found[Op.FUNCTION]}:
        return "a function that it uses"
    return None
