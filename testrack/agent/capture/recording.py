"""What one side captured in one pass. Content stays on disk until it is asked for."""

import hashlib
import os
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import IO, NamedTuple

import numpy as np

from testrack.agent.capture import entries
from testrack.agent.capture.entries import PAGE_BYTES, EntryType, Resource, Variable
from testrack.agent.capture.formats import FORMATS
from testrack.agent.capture.values import Bytes, Element
from testrack.agent.tracer.trace import Module
from testrack.core.errors import InputError, TestrackError
from testrack.core.record import Record
from testrack.core.vulkan.blocks import Blocks, UnknownTypeError

_LENGTH = struct.Struct("<Q")
_GROUP_COUNT = Element("uint32", np.dtype("<u4"))


class CaptureError(TestrackError):
    """Why nothing can be said. It completes a sentence."""


class Trailer(Record):
    """What the agent adds at the end of the device's file."""

    executions: tuple[int, ...]
    """The test's own."""
    names: dict[str, str] = {}
    """Of the modules, by their digests."""

    def encoded(self) -> bytes:
        text = self.model_dump_json().encode()
        return text + _LENGTH.pack(len(text))


@dataclass(frozen=True, eq=False)
class Shader:
    name: str = "an unknown shader"
    sha256: str = ""
    code: bytes = b""
    variables: tuple[Variable, ...] = ()

    @cached_property
    def blocks(self) -> Blocks | None:
        try:
            return Blocks(self.name, self.code)
        except InputError:
            return None

    def element(
        self, resource: Resource, size: int, access: int, like: Element | None = None
    ) -> Element | None:
        """Of several variables on one binding, one of the types of `like`, or else one with floats."""
        if resource.is_indirect or resource.has_format:
            return _GROUP_COUNT if resource.is_indirect else FORMATS[resource.format].element
        own = [
            each for each in self.variables if (each.set, each.binding) == (resource.set, resource.binding)
        ]
        views = [self.block(each.id, size) for each in own if each.access & access]
        wanted = like and like.scalars
        return max(
            filter(None, views), key=lambda view: (view.scalars == wanted, _has_floats(view)), default=None
        )

    def block(self, variable: int, size: int) -> Element | None:
        try:
            return Element.of_block(self.blocks.layout(variable, size)) if self.blocks else None
        except (InputError, UnknownTypeError):
            return None


def _has_floats(element: Element) -> bool:
    return any(scalar.kind == "f" for scalar in element.scalars)


class Dispatch(NamedTuple):
    number: int
    """Among the test's, from 1."""
    execution: int
    site: int
    shader: Shader
    specialization: int
    groups: tuple[int, ...]
    packed_resources: bytes
    push_constants: bytes
    is_unfinished: bool
    content: int | None
    """Where the list of its pages is."""

    @property
    def resources(self) -> dict[str, Resource]:
        return _unpacked(self.packed_resources)


@lru_cache(maxsize=64)
def _unpacked(resources: bytes) -> dict[str, Resource]:
    """Unpacked, those of a long test would take far more memory than its content."""
    return {each.name: each for each in map(Resource._make, entries.RESOURCE.iter_unpack(resources))}


class Recording:
    def __init__(
        self, file: IO[bytes], end: int, executions: Sequence[int], name: Callable[[Module], str]
    ) -> None:
        """An entry that `end` cuts short is left out: the program was killed while it wrote that."""
        self._file, self._name = file.fileno(), name
        self._shaders = {0: Shader()}
        listed: dict[int, bytes] = {}
        contents: dict[int, int | None] = {}
        for tag, start, size in self._entries(end):
            if tag == EntryType.DISPATCH:
                listed[self._words(start, 1)[0]] = self._read(start, size)
            elif tag in (EntryType.CONTENT, EntryType.NO_ROOM):
                contents[self._words(start, 1)[0]] = start + 4 if tag == EntryType.CONTENT else None
        if lost := sum(each not in listed for each in executions):
            raise CaptureError(
                f"{lost:,} of its {len(executions):,} dispatches could not be listed: there are too many, "
                "or the device's disk is full"
            )
        self.dispatches = [
            self._dispatch(number, listed[execution], contents)
            for number, execution in enumerate(executions, 1)
        ]
        self.notes = Trailer(
            executions=tuple(executions), names={each.sha256: each.name for each in self._shaders.values()}
        )

    @classmethod
    def with_notes(cls, file: IO[bytes]) -> "Recording":
        end = file.seek(-_LENGTH.size, os.SEEK_END)
        (length,) = _LENGTH.unpack(file.read())
        notes = Trailer.model_validate_json(os.pread(file.fileno(), length, end - length))
        return cls(file, end - length, notes.executions, lambda module: notes.names[module.sha256])

    def content(self, dispatch: Dispatch, name: str, *, is_after: bool = False) -> Bytes:
        """Of a resource, as far as it was kept."""
        assert dispatch.content is not None
        start = dispatch.content
        for resource in dispatch.resources.values():
            list_bytes = 4 * -(-resource.kept_bytes // PAGE_BYTES)
            if resource.name == name:
                return self._pages(start + list_bytes * is_after, resource.kept_bytes)
            start += list_bytes * (1 + resource.is_written)
        raise KeyError(name)

    def _entries(self, end: int) -> Iterator[tuple[int, int, int]]:
        start = entries.PLAN.size + entries.SPAN_BYTES * sum(
            entries.PLAN.unpack(self._read(0, entries.PLAN.size))[-2:]
        )
        while (start := start + entries.HEAD.size) <= end:
            tag, size = self._words(start - entries.HEAD.size, 2)
            if start + size > end or not EntryType.PAGE <= tag <= EntryType.NO_ROOM:
                return
            yield tag, start, size
            start += size

    def _dispatch(self, number: int, entry: bytes, contents: dict[int, int | None]) -> Dispatch:
        execution, site, module, constants, *groups, is_staged, count, _ = entries.DISPATCH.unpack_from(entry)
        if module not in self._shaders:
            self._shaders[module] = self._shader(module)
        end = entries.DISPATCH.size + count * entries.RESOURCE.size
        return Dispatch(
            number=number,
            execution=execution,
            site=site,
            shader=self._shaders[module],
            specialization=constants,
            groups=tuple(groups),
            packed_resources=entry[entries.DISPATCH.size : end],
            push_constants=entry[end:],
            is_unfinished=bool(is_staged) and execution not in contents,
            content=contents.get(execution),
        )

    def _shader(self, start: int) -> Shader:
        size, count = self._words(start, 2)
        packed = self._read(start + 8, count * entries.VARIABLE.size)
        code = self._pages(start + 8 + len(packed), size).tobytes()
        module = Module(hashlib.sha256(code).hexdigest(), size, int.from_bytes(code[12:16], "little"))
        variables = tuple(map(Variable._make, entries.VARIABLE.iter_unpack(packed)))
        return Shader(self._name(module), module.sha256, code, variables)

    def _pages(self, start: int, size: int) -> Bytes:
        data = bytearray(size)
        for index, offset in enumerate(self._words(start, -(-size // PAGE_BYTES))):
            done = index * PAGE_BYTES
            data[done : done + PAGE_BYTES] = self._read(offset, min(PAGE_BYTES, size - done))
        return np.frombuffer(data, np.uint8)

    def _words(self, start: int, count: int) -> tuple[int, ...]:
        return struct.unpack(f"<{count}I", self._read(start, 4 * count))

    def _read(self, start: int, size: int) -> bytes:
        if len(data := os.pread(self._file, size, start)) < size:
            raise CaptureError("the file that holds the capture was damaged")
        return data
