"""A set of files, each named by its SHA-256: a source tree, a build's outputs, or what a device gets."""

import posixpath
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Annotated, Self

from pydantic import StringConstraints, model_validator

from testrack.core.paths import folders_of, is_glob, matches_glob
from testrack.core.record import Record

Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]


LISTING_SUFFIX = ".testrack-ctest.json"


class File(Record):
    sha256: Digest
    size: int
    executable: bool = False


def total_bytes(files: Mapping[str, File]) -> int:
    return sum(file.size for file in files.values())


class Bundle(Record):
    """Paths are relative and normal, and nothing lies beneath a link, so writing one stays in its folder."""

    files: dict[str, File] = {}
    links: dict[str, str] = {}
    """Symbolic links and their targets. Only source trees have them; a device gets real files."""
    needs: dict[str, tuple[str, ...]] = {}
    """The files that travel with a file: a binary's shared libraries, or what a CTest listing names."""

    @model_validator(mode="after")
    def _stays_inside(self) -> Self:
        for path in (*self.files, *self.links):
            if "\0" in path or not {"", ".", ".."}.isdisjoint(path.split("/")):
                raise ValueError(f"{path!r} is not a plain relative path")
        if self.links and (linked := folders_of([*self.files, *self.links]) & self.links.keys()):
            path = next(path for path in (*self.files, *self.links) if path.startswith(f"{min(linked)}/"))
            raise ValueError(f"{path!r} lies beneath a symbolic link")
        if both := self.files.keys() & self.links.keys():
            raise ValueError(f"{min(both)!r} is both a file and a symbolic link")
        return self

    def under(self, paths: Iterable[str]) -> "Bundle":
        """The files that are, or are inside, any of `paths`, with what they need. A path can be a glob."""
        paths = set(paths)
        plain = {path for path in paths if path in self.files and not is_glob(path)}
        prefixes = tuple("" if path == "." else f"{path}/" for path in paths - plain)
        globs = [glob for path in paths if is_glob(path) for glob in (path, f"{path}/**")]
        inside = (
            name
            for name in (self.files if prefixes else ())
            if f"{name}/".startswith(prefixes) or (globs and any(matches_glob(name, glob) for glob in globs))
        )
        names = sorted(plain.union(inside))
        needs = {}
        for name in names:  # It grows.
            if name in self.needs and name not in needs:
                needs[name] = tuple(needed for needed in self.needs[name] if needed in self.files)
                names += needs[name]
        return Bundle.model_construct(files={name: self.files[name] for name in names}, needs=needs)

    def library_folders(self, program: str) -> list[str]:
        """Where the program's libraries are, and then those of the others, which it may start."""
        needed = chain(
            self.needs.get(program, ()),
            *(self.needs[name] for name in self.needs if not name.endswith(LISTING_SUFFIX)),
        )
        return list(dict.fromkeys(posixpath.dirname(name) for name in needed))

    def with_executable(self, paths: Iterable[str]) -> "Bundle":
        """Downloads and archives lose the bit, so a program is taken to have it."""
        marked = {
            path: self.files[path].model_copy(update={"executable": True})
            for path in self.files.keys() & paths
        }
        return self.model_copy(update={"files": self.files | marked})

    def digests(self) -> set[str]:
        return {file.sha256 for file in self.files.values()}
