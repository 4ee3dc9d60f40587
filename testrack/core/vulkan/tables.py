"""Khronos's tables, as scripts/generate-vulkan-tables writes them.

A requirement is a string: a version ("Vulkan 1.2"), an extension's name or a feature's name.
A list of requirements is met by any one of them.
"""

from functools import cache
from pathlib import Path

from testrack.core.record import Record

PATH = Path(__file__).with_name("tables.json")


class Capability(Record):
    name: str
    implies: tuple[str, ...]
    """Directly or through others."""


class Tables(Record):
    capabilities: dict[int, Capability]
    enables: dict[str, tuple[str, ...]]
    """What lets a module declare each SPIR-V capability or extension that Vulkan allows."""
    features: dict[str, tuple[str, ...]]
    """The version and the extensions that bring each feature, Boolean property and subgroup operation.

    A member has one name in all the structs that it was promoted through. Where unrelated structs use the
    same name, the less standard one's member ends in that struct's vendor tag: cooperativeMatrixNV.
    """
    extensions: dict[str, tuple[str, ...]]
    """Each device extension, with the core features that stand for it."""
    subgroup_bits: dict[str, int]
    drivers: dict[int, str]


@cache
def tables() -> Tables:
    return Tables.model_validate_json(PATH.read_bytes())
