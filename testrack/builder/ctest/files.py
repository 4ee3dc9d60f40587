"""The files that travel with CTest's tests."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from testrack.builder.cmake_cache import CACHE_FILE
from testrack.builder.origins import Origins
from testrack.core.file_roles import is_script
from testrack.core.home import OUTPUT_MARKER

_NEVER = {".git", ".cache", "__pycache__", "node_modules"}
_NOT_DATA_MARKERS = (CACHE_FILE, "pyvenv.cfg", "CACHEDIR.TAG", OUTPUT_MARKER)
_BUILD_LITTER = re.compile(
    r"CMakeFiles|CMakeCache\.txt|Testing|_deps|Makefile|\.ninja_.*|.*\.(?:o|a|ninja)"
    r"|(?:cmake_install|CTest\w+|CPack\w*Config|.*_(?:include|tests)(?:-\w+)?)\.cmake"
)
_INTERPRETED = (".py", ".cmake", ".pl", ".rb", ".lua", ".bash")


class CarriedFiles:
    def __init__(self, origins: Origins, build: Path) -> None:
        """`build` is the real path of the top of the build."""
        self.files: dict[str, Path] = {}
        """Real paths, by their names in the working directory."""
        self.empty_folders: set[str] = set()
        self._origins, self._build = origins, build
        self._visited: set[str] = set()
        self._script_folders: set[str] = set()

    def add(self, name: str, path: Path) -> None:
        """A file or a folder that a test names, if it exists."""
        if name in self._visited:
            return
        self._visited.add(name)
        self.files.update(self._walk(name, path, ()))
        if name in self.files and (name.endswith(_INTERPRETED) or is_script(name, self.files[name])):
            self._add_files_in(posixpath.dirname(name) or ".", path.parent)

    def _add_files_in(self, name: str, folder: Path) -> None:
        """A script finds what it sources or imports, and often its data, from its own path."""
        real = Path(os.path.realpath(folder))
        if name not in self._script_folders and self._origins.name_of(real) is not None:
            self._script_folders.add(name)
            for child in self._children(real):
                if any(map(os.path.isfile, (child, child / "__init__.py"))):
                    self.files.update(self._walk(posixpath.normpath(f"{name}/{child.name}"), child, ()))

    def _walk(self, name: str, path: Path, above: tuple[Path, ...]) -> Iterator[tuple[str, Path]]:
        real = Path(os.path.realpath(path))
        if real in above or not (os.access(real, os.R_OK) and self._origins.allows(real)):
            return
        if real.is_file():
            yield name, real
        elif real.is_dir() and (not above or self._is_data(path, real)):
            children = self._children(real)
            if not children:
                self.empty_folders.add(name)
            for child in children:
                yield from self._walk(posixpath.normpath(f"{name}/{child.name}"), child, (*above, real))

    def _children(self, real: Path) -> list[Path]:
        is_built = real.is_relative_to(self._build)
        children = (child for child in sorted(real.iterdir()) if child.name not in _NEVER)
        return [child for child in children if not (is_built and _BUILD_LITTER.fullmatch(child.name))]

    def _is_data(self, path: Path, real: Path) -> bool:
        """Of a folder inside one that a test names."""
        leads_out = path.is_symlink() and self._origins.name_of(real) is None
        return not (leads_out or any((real / marker).exists() for marker in _NOT_DATA_MARKERS))
