"""Finds this host's paths in the words of CTest's tests, and maps them to a device."""

import os
import posixpath
import re
from collections.abc import Callable, Mapping
from itertools import chain
from pathlib import Path

from testrack.builder.ctest.files import CarriedFiles
from testrack.builder.origins import OUTSIDE, Origins
from testrack.core.ctest.listing import ROOT

_BEFORE_A_PATH = r"(?:(?<![\w.~/\0-])|(?<=^-[A-Za-z]))"
_SEPARATOR = re.compile(r"""[:;,=\s"')]|$""")
_ABSOLUTE = re.compile(_BEFORE_A_PATH + r"""/[^:;,=\s"')]+""")
_CLIMB = re.compile(_BEFORE_A_PATH + r"(?:\.?\./)*\.\.(?![\w.])")
_OF_ANY_SYSTEM = re.compile(r"/(?:bin|sbin|lib\w*|usr|etc|dev|proc|sys|run)(?:/.*)?|/tmp(?:/[^/]*)?")
_PYTHON_ENVIRONMENTS = ("*/pyvenv.cfg", "*/conda-meta")


def is_the_devices_own(path: str) -> bool:
    """It is a system's, or this host lacks it, as it would /data/local/tmp."""
    return bool(_OF_ANY_SYSTEM.fullmatch(path)) or not os.path.exists(path)  # noqa: PTH110


class PathMap:
    """For the tests of one build. The files that a mapped word names are added to `carried`."""

    def __init__(self, origins: Origins, cache: Mapping[str, str], carried: CarriedFiles) -> None:
        self._origins, self._carried = origins, carried
        self.roots = {str(path): name for name, path in origins.roots.items()}
        """Names in the working directory, by this host's paths. CMake may spell one through a link."""
        for key, unnamed in (("CMAKE_HOME_DIRECTORY", "source"), ("CMAKE_CACHEFILE_DIR", "build")):
            if (spelt := cache.get(key)) and origins.allows(real := Path(os.path.realpath(spelt))):
                self.roots[spelt] = origins.name_of(real) or f"{OUTSIDE}/{unnamed}"
        longest_first = "|".join(map(re.escape, sorted(self.roots, key=len, reverse=True)))
        # Their programs work only where they were installed, so they are the host's even inside a root.
        installed = "".join(
            f"(?!{re.escape(str(mark.parent))}/)"
            for root in self.roots
            for pattern in _PYTHON_ENVIRONMENTS
            for mark in Path(root).glob(pattern)
        )
        self._root = re.compile(rf"{_BEFORE_A_PATH}{installed}({longest_first})(?![\w.+~-])")

    def name_of(self, path: Path) -> str | None:
        """None outside the roots."""
        text = os.path.normpath(path)
        found = self._root.match(text)
        return found and posixpath.normpath(self.roots[found[1]] + text[found.end() :])

    def carry(self, path: Path) -> str | None:
        """Gives its name."""
        if (name := self.name_of(path)) is not None:
            self._carried.add(name, path)
        return name

    def rooted(self, text: str) -> str:
        """Only maps, and carries nothing."""
        return self._root.sub(lambda found: posixpath.normpath(f"{ROOT}/{self.roots[found[1]]}"), text)

    def word(self, text: str, cwd: Path, on_lack: Callable[[str], None]) -> str:
        """An argument or a variable as a device needs it. `on_lack` gets each path that it will not have."""
        if "/" not in text:
            return text
        text = _CLIMB.sub(lambda found: self._climbed(found, cwd), text)
        for found in self._root.finditer(text):
            self._carry_named(_path_at(text[found.start() :], len(found[0])))
        return _ABSOLUTE.sub(lambda found: self._from_outside(found[0], on_lack), self.rooted(text))

    def _carry_named(self, path: Path) -> None:
        name = self.carry(path)
        if name is not None and os.path.isdir(path.parent):  # noqa: PTH112 (a name may be too long for Path)
            self._carried.empty_folders.add(posixpath.dirname(name) or ".")  # The test may write there.

    def _climbed(self, dots: re.Match[str], cwd: Path) -> str:
        """`../..` stays, unless it leads from one root to another: those lie otherwise on a device."""
        path = _path_at(f"{cwd}/{dots.string[dots.start() :]}", len(f"{cwd}/{dots[0]}"))
        start, name = self.name_of(cwd), self.name_of(path)
        if start is None or name is None or not os.path.lexists(path.parent):
            return dots[0]
        if posixpath.normpath(f"{start}/{path.relative_to(cwd)}") != name:
            return os.path.normpath(cwd / dots[0])
        self._carry_named(path)
        return dots[0]

    def _from_outside(self, text: str, on_lack: Callable[[str], None]) -> str:
        path = Path(text)
        if is_the_devices_own(text) or len(path.parts) <= 2:
            return text
        is_installed = path.parent.name == "bin" and os.access(path, os.X_OK)  # A copy would lack its prefix.
        if path.is_file() and not is_installed and self._origins.allows(path.resolve()):
            name = self._origins.any_name_of(path)
            self._carried.add(name, path)
            return f"{ROOT}/{name}"
        on_lack(text)
        return text


def _path_at(text: str, least_length: int) -> Path:
    """The longest start of `text` that is a path here, or else that a test could create."""
    starts = [text[: found.start()] for found in _SEPARATOR.finditer(text, least_length)][::-1]
    creatable = (start for start in starts if os.path.lexists(posixpath.dirname(start)))
    return Path(next(chain(filter(os.path.lexists, starts), creatable), starts[-1]))
