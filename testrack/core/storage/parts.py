"""A bundle of very many files is stored in parts, so that one edit costs one part.

A part is a bundle of its own, with a stretch of the sorted names. An index names the parts, and has the rest.
"""

import json
import re
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise

from testrack.core.errors import InputError
from testrack.core.storage.bundle import Bundle, File

MOST_UNPARTED = 2000
INDEX_START = b'{"files":{},"parts":{'
_USUAL_PART = 512


class _Index(Bundle):
    parts: dict[str, File] = {}
    """By the name at which each begins."""


def stretches(names: Sequence[str]) -> list[slice]:
    """Of sorted names. A name itself says whether it begins a part, so adding a file moves no other."""
    starts = [index for index, name in enumerate(names) if not zlib.crc32(name.encode()) % _USUAL_PART]
    return [slice(*ends) for ends in pairwise(sorted({0, *starts, len(names)}))]


def encoded(bundle: Bundle) -> bytes:
    """In one order, so that equal bundles have equal digests."""
    ordered = {field: dict(sorted(entries.items())) for field, entries in bundle}
    return bundle.model_copy(update=ordered).model_dump_json().encode()


def encoded_index(parts: Mapping[str, File], rest: Bundle) -> bytes:
    listed = {first: {"sha256": part.sha256, "size": part.size} for first, part in parts.items()}
    index = {"files": {}, "parts": listed} | json.loads(encoded(rest.model_copy(update={"files": {}})))
    return json.dumps(index, separators=(",", ":")).encode()


class Tree:
    """A stored bundle, read only as far as it is asked about. One that is not in parts is its only part."""

    def __init__(self, digest: str, read: Callable[[str], bytes]) -> None:
        index = _Index.model_validate_json(content := read(digest))
        self.links, self.needs, self._read = index.links, index.needs, read
        self.is_in_parts = content.startswith(INDEX_START) and bool(index.parts)
        self._firsts = sorted(index.parts) if self.is_in_parts else [""]
        self.parts = [index.parts[first].sha256 for first in self._firsts] if self.is_in_parts else [digest]
        self._loaded = {} if self.is_in_parts else {0: index.files}

    @property
    def files(self) -> Mapping[str, File]:
        return _Files(self)

    def part(self, number: int) -> dict[str, File]:
        files = self._loaded.get(number)
        if files is None:
            files = Bundle.model_validate_json(self._read(self.parts[number])).files
            Bundle(files=files, links=self.links)  # Nothing may lie beneath a link.
            if files and not self._number_of(min(files)) == number == self._number_of(max(files)):
                raise InputError(f"part {self.parts[number]} of a bundle has files that belong in another")
        return files

    def find(self, name: str) -> File | None:
        number = self._number_of(name)
        if number < 0:
            return None
        self._loaded[number] = self.part(number)
        return self._loaded[number].get(name)

    @cached_property
    def names(self) -> list[str]:
        """Far quicker than reading the parts' files."""
        if not self.is_in_parts:
            return list(self.part(0))
        return [name for part in self.parts for name in json.loads(self._read(part)).get("files", ())]

    def whole(self) -> Bundle:
        return self._joined(range(len(self.parts)))

    def under(self, paths: Iterable[str]) -> Bundle:
        paths, numbers = list(paths), set[int]()
        for path in ["."] if self.needs else paths:
            start = "" if path == "." else re.split(r"[*?\[]", path)[0]
            numbers.update(range(max(self._number_of(start), 0), self._number_of(f"{start}\U0010ffff") + 1))
        return self._joined(sorted(numbers)).under(paths)

    def _number_of(self, name: str) -> int:
        return bisect_right(self._firsts, name) - 1

    def _joined(self, numbers: Iterable[int]) -> Bundle:
        files: dict[str, File] = {}
        for number in numbers:
            files |= self._loaded.setdefault(number, self.part(number))
        return Bundle.model_construct(files=files, links=self.links, needs=self.needs)


class _Files(Mapping[str, File]):
    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def __getitem__(self, name: str) -> File:
        if (file := self._tree.find(name)) is None:
            raise KeyError(name)
        return file

    def __iter__(self) -> Iterator[str]:
        return iter(self._tree.names)

    def __len__(self) -> int:
        return len(self._tree.names)
