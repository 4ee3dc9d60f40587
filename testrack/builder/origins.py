"""Where the files of a device's working directory come from on this host: the source, and `inputs`."""

import os
import posixpath
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from testrack.builder.storing import name_for
from testrack.builder.tree import Skip, expand, real_files

OUTSIDE = ".testrack"
"""The folder for what is needed and lies in no root, such as a toolchain's libraries."""


@dataclass(frozen=True)
class Origins:
    roots: Mapping[str, Path]
    """Real paths, by their names in the working directory. The source is `.`."""
    may_take: Callable[[Path], bool] = field(default=lambda _: True)
    """Whether a real path outside the roots may be read."""

    def root_of(self, name: str) -> str:
        holders = (root for root in self.roots if f"{name}/".startswith(f"{root}/"))
        return max(holders, key=len, default=".")

    def path_of(self, name: str) -> Path:
        root = self.root_of(name)
        return self.roots[root] / posixpath.relpath(name, root)

    def name_of(self, path: Path) -> str | None:
        """None outside the roots. A link keeps its own name."""
        path = Path(os.path.realpath(path.parent), path.name)
        holders = (root for root, folder in self.roots.items() if path.is_relative_to(folder))
        root = max(holders, key=lambda root: len(self.roots[root].parts), default=None)
        return root and posixpath.normpath(f"{root}/{path.relative_to(self.roots[root])}")

    def any_name_of(self, path: Path) -> str:
        return self.name_of(path) or f"{OUTSIDE}/{name_for(os.path.realpath(path.parent))[:8]}/{path.name}"

    def allows(self, real: Path) -> bool:
        return any(map(real.is_relative_to, self.roots.values())) or self.may_take(real)

    def files(self, paths: Iterable[str], skip: Skip = lambda _: False) -> dict[str, Path]:
        """The files that names and globs stand for. A link may leave an input, but not the source."""
        found: dict[str, Path] = {}
        for path in paths:
            root = self.root_of(path)
            if (folder := self.roots.get(root)) is None:
                continue
            for name in expand(folder, posixpath.relpath(path, root)):
                if root != ".":
                    inside = real_files(folder, name, allows=self.allows)
                    found |= {posixpath.normpath(f"{root}/{each}"): real for each, real in inside.items()}
                elif not skip(name):
                    found |= real_files(folder, name, skip)
        return found
