"""The types of the values in a SPIR-V module's buffers and push constants, as numpy's."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from testrack.core.vulkan.instructions import MalformedModuleError, Op, instructions, version

_INT, _FLOAT, _VECTOR, _MATRIX, _ARRAY, _RUNTIME_ARRAY, _STRUCT, _POINTER = 21, 22, 23, 24, 28, 29, 30, 32
_VARIABLE, _MEMBER_DECORATE = 59, 72
_ROW_MAJOR, _ARRAY_STRIDE, _MATRIX_STRIDE, _OFFSET = 4, 6, 7, 35
_PUSH_CONSTANT = 9
_PHYSICAL_ADDRESSES = 5347
_HEADER_WORDS = 5
_NOTHING = np.dtype([])

Layout = np.dtype[Any]


class UnknownTypeError(ValueError):
    """A block holds numbers that numpy lacks, such as bfloat16."""


class Blocks:
    def __init__(self, name: str, code: bytes) -> None:
        version(name, memoryview(code))
        found, _ = instructions(name, memoryview(code), embedded=False)
        self.uses_addresses = any(each[0] == _PHYSICAL_ADDRESSES for each in found[Op.CAPABILITY])
        self._name = name
        self._constants = {each[1]: each[2] for each in found[Op.CONSTANT]}
        self._strides = {each[0]: each[-1] for each in found[Op.DECORATE] if each[1] == _ARRAY_STRIDE}
        self._types: dict[int, list[int]] = {}
        self._members: dict[tuple[int, ...], dict[int, int]] = {}
        self._variables: dict[int, int] = {}
        self.push_constants: int | None = None
        """Their variable."""
        for opcode, operands in _declarations(code):
            if _INT <= opcode <= _POINTER and operands:
                self._types[operands[0]] = [opcode, *operands[1:]]
            elif opcode == _MEMBER_DECORATE and len(operands) > 2:
                self._members.setdefault(tuple(operands[:2]), {})[operands[2]] = operands[-1]
            elif opcode == _VARIABLE and len(operands) > 2:
                self._variables[operands[1]] = operands[0]
                if operands[2] == _PUSH_CONSTANT:
                    self.push_constants = operands[1]
        self.has_halves = [_FLOAT, 16] in self._types.values()

    def layout(self, variable: int, size: int) -> Layout:
        """A record type for a range of `size` bytes. Its last array's last element may reach beyond them."""
        try:
            block = self._types[self._variables[variable]][2]
            while self._types[block][0] in (_ARRAY, _RUNTIME_ARRAY):  # Of descriptors.
                block = self._types[block][1]
            return self._layout(block, size, {})
        except (LookupError, RecursionError, TypeError, ZeroDivisionError):
            raise MalformedModuleError(self._name, "the type of a block cannot be followed") from None

    def _layout(self, type_id: int, room: int, decorations: dict[int, int]) -> Layout:
        opcode, *operands = self._types[type_id]
        if opcode == _INT:
            return np.dtype(f"<{'i' if operands[1] else 'u'}{operands[0] // 8}")
        if opcode == _FLOAT:
            if operands[1:] or operands[0] < 16:
                raise UnknownTypeError
            return np.dtype(f"<f{operands[0] // 8}")
        if opcode == _VECTOR:
            return np.dtype((self._layout(operands[0], room, {}), (operands[1],)))
        if opcode == _MATRIX:
            (_, scalar, rows), columns = self._types[operands[0]], operands[1]
            length, count = (columns, rows) if _ROW_MAJOR in decorations else (rows, columns)
            line = np.dtype((self._layout(scalar, room, {}), (length,)))
            return _array(line, count, decorations[_MATRIX_STRIDE])
        if opcode in (_ARRAY, _RUNTIME_ARRAY):
            stride = self._strides[type_id]
            fitting = -(-room // stride)  # Also for a length that a specialization constant gives.
            count = min(self._constants.get(operands[1], fitting), fitting) if operands[1:] else fitting
            return _array(self._layout(operands[0], stride, decorations), count, stride)
        return self._struct(type_id, operands, room) if opcode == _STRUCT else _NOTHING

    def _struct(self, type_id: int, members: list[int], room: int) -> Layout:
        """Pointers are left out, since no two processes agree on them."""
        offsets = [self._members[type_id, index][_OFFSET] for index in range(len(members))]
        fields: Any = {}
        for offset, index in sorted((offset, index) for index, offset in enumerate(offsets) if offset < room):
            end = min([room, *(each for each in offsets if each > offset)])
            member = self._layout(members[index], end - offset, self._members[type_id, index])
            if member.itemsize:
                fields[f"member{index}"] = (member, offset)
        layout: Layout = np.dtype(fields)
        return layout


def _array(element: Layout, count: int, stride: int) -> Layout:
    if not (element.itemsize and count):
        return _NOTHING
    if element.itemsize < stride:
        element = np.dtype({"names": ["value"], "formats": [element], "itemsize": stride})
    return np.dtype((element.base, (count, *element.shape)))


def _declarations(code: bytes) -> Iterator[tuple[int, list[int]]]:
    words, position = memoryview(code).cast("I"), _HEADER_WORDS
    while (opcode := words[position] & 0xFFFF) != Op.FUNCTION:
        end = position + (words[position] >> 16)
        yield opcode, words[position + 1 : end].tolist()
        position = end
