"""Takes CTest's tests off this host: maps the paths in them, and finds the files that those name."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from jobs.build.ctest import Json, read_cache
from jobs.build.origins import OUTSIDE, Origins
from jobs.ctest.commands import without_cmake
from jobs.ctest.listing import ROOT, CTest, Listing
from jobs.home import OUTPUT_MARKER

_AS_THEY_ARE = {
    "DISABLED": "disabled",
    "WILL_FAIL": "will_fail",
    "SKIP_RETURN_CODE": "skip_status",
    "TIMEOUT": "timeout_s",
    "DEPENDS": "depends",
    "FIXTURES_SETUP": "sets_up",
    "FIXTURES_CLEANUP": "cleans_up",
    "FIXTURES_REQUIRED": "requires",
}
_WITH_PATHS = {"ENVIRONMENT": "environment", "ENVIRONMENT_MODIFICATION": "modifications"}
_EXPRESSIONS = {
    f"{word.upper()}_REGULAR_EXPRESSION": f"{word}_expressions" for word in ("pass", "fail", "skip")
}
_HONOURED = {*_AS_THEY_ARE, *_WITH_PATHS, *_EXPRESSIONS, "WORKING_DIRECTORY", "REQUIRED_FILES", "LABELS"}
# A device runs one test at a time, and the rest is for CDash or an IDE.
_WITHOUT_EFFECT = {
    "RUN_SERIAL",
    "RESOURCE_LOCK",
    "PROCESSORS",
    "PROCESSOR_AFFINITY",
    "COST",
    "DEF_SOURCE_LINE",
}
_NAMES_SHOWN = 3

_BEFORE_A_PATH = r"(?:(?<![\w.~/\0-])|(?<=^-[A-Za-z]))"
_SEPARATOR = re.compile(r"""[:;,=\s"')]|$""")
_ABSOLUTE = re.compile(_BEFORE_A_PATH + r"""/[^:;,=\s"')]+""")
_THE_DEVICES_OWN = re.compile(
    r"/(?:bin|sbin|lib\w*|usr|etc|dev|proc|sys|run|data|system|vendor)(?:/.*)?|/tmp(?:/[^/]*)?"
)
_NEVER = {".git", ".cache", "__pycache__", "node_modules"}
_NOT_DATA_MARKERS = ("CMakeCache.txt", "pyvenv.cfg", "CACHEDIR.TAG", OUTPUT_MARKER)
_BUILD_LITTER = re.compile(
    r"CMakeFiles|CMakeCache\.txt|Testing|_deps|Makefile|\.ninja_.*|.*\.(?:o|a|ninja|cmake)"
)


class Carrier:
    """For the tests of one build folder."""

    def __init__(self, origins: Origins, folder: Path) -> None:
        self.files: dict[str, Path] = {}
        self.library_path: dict[str, None] = {}
        self._origins, self._folder = origins, folder
        self._visited: set[str] = set()
        self._empty_folders: set[str] = set()
        self._unhonoured: dict[str, list[str]] = defaultdict(list)
        # CMake spells a path as it was given, which may be through a link.
        self._names = {str(path): name for name, path in origins.roots.items()}
        cache = read_cache(folder)
        for key, unnamed in (("CMAKE_HOME_DIRECTORY", "source"), ("CMAKE_CACHEFILE_DIR", "build")):
            if (spelt := cache.get(key)) and origins.allows(real := Path(os.path.realpath(spelt))):
                self._names[spelt] = origins.name_of(real) or f"{OUTSIDE}/{unnamed}"
        longest_first = sorted(self._names, key=len, reverse=True)
        self._roots = re.compile(f"{_BEFORE_A_PATH}({'|'.join(map(re.escape, longest_first))})(?![\\w.+~-])")

    def listing(self, tests: Sequence[Json]) -> Listing:
        carried = tuple(map(self._test, tests))
        custom = self._folder / "CTestCustom.cmake"
        commands = (
            re.findall(rb"CTEST_CUSTOM_(?:PRE|POST)_TEST", custom.read_bytes()) if custom.is_file() else ()
        )
        notices = [
            f"the commands in {name.decode()} do not run on a device" for name in dict.fromkeys(commands)
        ]
        for what, names in self._unhonoured.items():
            more = f" and {len(names) - _NAMES_SHOWN} more" if names[_NAMES_SHOWN:] else ""
            notices.append(f"{what}: {', '.join(names[:_NAMES_SHOWN])}{more}")
        empty = tuple(sorted(self._empty_folders))
        return Listing(
            tests=carried, empty_folders=empty, host_folders=tuple(self._names), notices=tuple(notices)
        )

    def _test(self, test: Json) -> CTest:
        name, given = test["name"], {each["name"]: each["value"] for each in test.get("properties", ())}
        fields: dict[str, Any] = {field: given[key] for key, field in _AS_THEY_ARE.items() if key in given}
        if fields.get("disabled"):
            return CTest(name=name, **fields)
        for key in given.keys() - _HONOURED - _WITHOUT_EFFECT:
            self._unhonoured[f"the property {key} has no effect on a device"].append(name)
        if not (command := test.get("command")):
            return CTest(name=name, obstacle="CTest cannot find its program. Was it built?", **fields)
        cwd = Path(given.get("WORKING_DIRECTORY", self._folder))
        if (folder := self._name_of(cwd)) is None:
            if not _THE_DEVICES_OWN.fullmatch(str(cwd)):
                remedy = "name that folder in the job's `inputs`"
                return CTest(
                    name=name, obstacle=f"It runs in {cwd}, which is outside the source; {remedy}.", **fields
                )
        else:
            self._carry(folder, cwd)
        fields |= {
            field: [self._mapped(each, name) for each in given.get(key, ())]
            for key, field in _WITH_PATHS.items()
        }
        fields |= {field: [*map(self._unrooted, given.get(key, ()))] for key, field in _EXPRESSIONS.items()}
        for entry in (*fields["environment"], *fields["modifications"]):
            if entry.startswith("LD_LIBRARY_PATH="):
                self.library_path |= dict.fromkeys(re.findall(f"{ROOT}/([^:]+)", entry))
        args = [self._mapped(arg, name, cwd) for arg in command[1:]]
        return CTest(
            name=name,
            command=without_cmake([self._program(cwd / command[0]), *args]),
            folder=folder or str(cwd),
            required_files=tuple(self._mapped(path, name, cwd) for path in given.get("REQUIRED_FILES", ())),
            **fields,
        )

    def _program(self, path: Path) -> str:
        """One of the host's is looked up on the device by its name."""
        if (name := self._name_of(path)) is None:
            return path.name
        self._carry(name, path)
        return f"{ROOT}/{name}"

    def _name_of(self, path: Path) -> str | None:
        text = os.path.normpath(path)
        found = self._roots.match(text)
        return found and posixpath.normpath(self._names[found[1]] + text[found.end() :])

    def _unrooted(self, text: str) -> str:
        return self._roots.sub(lambda found: posixpath.normpath(f"{ROOT}/{self._names[found[1]]}"), text)

    def _mapped(self, text: str, test: str, cwd: Path | None = None) -> str:
        """`text` as a device needs it. What it names is carried."""
        paths = [_path_at(text[found.start() :], len(found[0])) for found in self._roots.finditer(text)]
        if cwd and (relative := text.rpartition("=")[2]).startswith("../"):
            paths.append(cwd / relative)
        for path in paths:
            if (name := self._name_of(path)) is not None:
                self._carry(name, path)
                if path.parent.is_dir():  # It may be where the test writes.
                    self._empty_folders.add(posixpath.dirname(name) or ".")
        return _ABSOLUTE.sub(lambda found: self._from_outside(found[0], test), self._unrooted(text))

    def _from_outside(self, text: str, test: str) -> str:
        path = Path(text)
        if _THE_DEVICES_OWN.fullmatch(text) or len(path.parts) <= 2 or not os.path.exists(path):  # noqa: PTH110
            return text
        if path.is_file() and self._origins.allows(path.resolve()):
            name = self._origins.any_name_of(path)
            self._carry(name, path)
            return f"{ROOT}/{name}"
        self._unhonoured[f"{text} is outside the source and the job's `inputs`, so devices lack it"].append(
            test
        )
        return text

    def _carry(self, name: str, path: Path) -> None:
        if name not in self._visited:
            self._visited.add(name)
            self.files.update(self._walk(name, path, ()))

    def _walk(self, name: str, path: Path, above: tuple[Path, ...]) -> Iterator[tuple[str, Path]]:
        real = Path(os.path.realpath(path))
        if real in above or not (os.access(real, os.R_OK) and self._origins.allows(real)):
            return
        if real.is_file():
            yield name, real
        elif real.is_dir() and (not above or self._is_data(path, real)):
            children = [child for child in sorted(real.iterdir()) if not self._is_litter(child)]
            if not children:
                self._empty_folders.add(name)
            for child in children:
                yield from self._walk(posixpath.normpath(f"{name}/{child.name}"), child, (*above, real))

    def _is_data(self, path: Path, real: Path) -> bool:
        """Of a folder inside one that a test names."""
        leads_out = path.is_symlink() and self._name_of(real) is None and self._origins.name_of(real) is None
        return not (leads_out or any((real / marker).exists() for marker in _NOT_DATA_MARKERS))

    def _is_litter(self, path: Path) -> bool:
        return path.name in _NEVER or bool(
            path.is_relative_to(self._folder) and _BUILD_LITTER.fullmatch(path.name)
        )


def _path_at(text: str, root_length: int) -> Path:
    """The longest start of `text` that is a path here, or else that a test could create."""
    starts = [text[: found.start()] for found in _SEPARATOR.finditer(text, root_length)][::-1]
    creatable = (start for start in starts if os.path.lexists(posixpath.dirname(start)))
    return Path(next(chain(filter(os.path.lexists, starts), creatable), starts[-1]))
