"""The structs of the file that the native code fills. native/capture/file.h describes them."""

import struct
from enum import IntEnum
from itertools import chain
from typing import NamedTuple

from testrack.core.vulkan.capture import RANGE_BYTES, Focus, Wanted

PAGE_BYTES = 16 << 10
PUSH_BYTES = 256
LISTING_BYTES = 64 << 20
PLAN = struct.Struct("<8I")
SPAN_BYTES = 12
HEAD = struct.Struct("<2I")
VARIABLE = struct.Struct("<4I")
DISPATCH = struct.Struct("<10I")
RESOURCE = struct.Struct("<3Q12I")
READS, WRITES = 1, 2

_LAST_IMAGE_TYPE, _LAST_TEXEL_TYPE = 3, 5
_UNIFORM_TYPES = (6, 8)
_INDIRECT_TYPE = 100


class EntryType(IntEnum):
    PAGE = 1
    MODULE = 2
    DISPATCH = 3
    CONTENT = 4
    NO_ROOM = 5


class Gap(IntEnum):
    NONE = 0
    UNBOUND = 1
    TYPE = 2
    LATE = 3
    FORMAT = 4
    UNCOPYABLE = 5


class Variable(NamedTuple):
    id: int
    set: int
    binding: int
    access: int


class Resource(NamedTuple):
    identity: int
    offset: int
    size: int
    set: int
    binding: int
    element: int
    type: int
    access: int
    format: int
    width: int
    height: int
    depth: int
    gap: int
    kept_bytes: int
    place: int

    @property
    def name(self) -> str:
        if self.is_indirect:
            return "group count"
        element = f"[{self.element}]" if self.element else ""
        return f"binding {self.binding}{element}" + (f" of set {self.set}" if self.set else "")

    @property
    def is_read(self) -> bool:
        return bool(self.access & READS)

    @property
    def is_written(self) -> bool:
        return bool(self.access & WRITES)

    @property
    def is_image(self) -> bool:
        return self.type <= _LAST_IMAGE_TYPE

    @property
    def has_format(self) -> bool:
        return self.type <= _LAST_TEXEL_TYPE

    @property
    def is_indirect(self) -> bool:
        return self.type == _INDIRECT_TYPE

    @property
    def holds_parameters(self) -> bool:
        return self.is_indirect or self.type in _UNIFORM_TYPES

    @property
    def extent(self) -> tuple[int, ...]:
        return (self.width, self.height, self.depth)[: 3 if self.depth > 1 else 2]

    def overlaps(self, other: "Resource") -> bool:
        if self.identity != other.identity or self.is_image:
            return (self.identity, self.offset) == (other.identity, other.offset)
        return self.offset < other.offset + other.size and other.offset < self.offset + self.size


def plan(focus: Focus, wanted: Wanted) -> bytes:
    """What the file holds when the test starts."""
    counts = (len(wanted.sites), len(wanted.executions))
    spans = [*chain(*wanted.sites, *wanted.executions)]
    head = PLAN.pack(0, 0, 0, focus.budget_bytes, RANGE_BYTES, focus.wants_inputs, *counts)
    return head + struct.pack(f"<{len(spans)}I", *spans)
