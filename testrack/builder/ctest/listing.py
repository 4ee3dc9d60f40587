"""From CTest's JSON to a listing that holds on any device."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from testrack.builder.cmake_cache import read_cache, top_of_build
from testrack.builder.ctest.asking import CtestAnswer, Json
from testrack.builder.ctest.files import CarriedFiles
from testrack.builder.ctest.paths import PathMap, is_the_devices_own
from testrack.builder.origins import Origins
from testrack.core.ctest.commands import Unwrapped, for_a_device, unwrapped
from testrack.core.ctest.listing import ROOT, CTest, Listing

# By property, its field in `CTest`.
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
_EXPRESSIONS = {
    "PASS_REGULAR_EXPRESSION": "pass_expressions",
    "FAIL_REGULAR_EXPRESSION": "fail_expressions",
    "SKIP_REGULAR_EXPRESSION": "skip_expressions",
}
_KNOWN = {
    *_AS_THEY_ARE,
    *_EXPRESSIONS,
    *("ENVIRONMENT", "ENVIRONMENT_MODIFICATION", "WORKING_DIRECTORY", "REQUIRED_FILES", "LABELS"),
    # These need nothing: a device runs one test at a time, and the last is for an IDE.
    *("RUN_SERIAL", "RESOURCE_LOCK", "PROCESSORS", "PROCESSOR_AFFINITY", "COST", "DEF_SOURCE_LINE"),
}
_HOSTS_PATH = re.compile(r"PATH=(?:set:)?((?:.*:)?(?:/usr)?/bin(?::.*)?)")
_NAMES_SHOWN = 3


def listing_of(answer: CtestAnswer, origins: Origins, folder: Path) -> tuple[Listing, dict[str, Path]]:
    """With the files that travel, by their names in the working directory."""
    top = top_of_build(folder)
    carried = CarriedFiles(origins, Path(os.path.realpath(top)))
    paths = PathMap(origins, read_cache(top), carried)
    reader = _Reader(paths, folder)
    tests = tuple(map(reader.test, answer.tests))
    listing = Listing(
        tests=tests,
        empty_folders=tuple(sorted(carried.empty_folders)),
        host_folders=tuple(paths.roots),
        include=answer.include,
        exclude=answer.exclude,
        notices=(*answer.notices, *_custom_commands(folder), *reader.notices()),
    )
    return listing, carried.files


def _custom_commands(folder: Path) -> list[str]:
    path = folder / "CTestCustom.cmake"
    text = path.read_text(errors="replace") if path.is_file() else ""
    names = ("CTEST_CUSTOM_PRE_TEST", "CTEST_CUSTOM_POST_TEST")
    return [f"the commands in {name} do not run on a device" for name in names if name in text]


class _Reader:
    def __init__(self, paths: PathMap, folder: Path) -> None:
        self._paths, self._folder = paths, folder
        self._unhonoured: dict[str, dict[str, None]] = defaultdict(dict)
        """By what cannot be honoured, the tests that ask for it."""

    def notices(self) -> Iterator[str]:
        for what, names in self._unhonoured.items():
            more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
            yield f"{what}: {', '.join([*names][:_NAMES_SHOWN])}{more}"

    def test(self, test: Json) -> CTest:
        name, given = test["name"], {each["name"]: each["value"] for each in test.get("properties", ())}
        fields = {field: given[key] for key, field in _AS_THEY_ARE.items() if key in given}
        if fields.get("disabled"):
            return CTest(name=name, **fields)
        for key in sorted(given.keys() - _KNOWN):
            self._unhonoured[f"the property {key} has no effect on a device"][name] = None
        if not test.get("command"):
            return CTest(name=name, obstacle="CTest cannot find its program. Was it built?", **fields)
        inner = unwrapped(test["command"])
        cwd = Path(given.get("WORKING_DIRECTORY", self._folder), inner.folder)
        folder = self._paths.carry(cwd)
        if folder is None and not is_the_devices_own(str(cwd)):
            obstacle = f"It runs in {cwd}, which is outside the source; name it in the job's `inputs`."
            return CTest(name=name, obstacle=obstacle, **fields)
        fields |= self._with_paths(name, given, inner, cwd)
        is_wrapped = len(inner.command) < len(test["command"])
        return CTest(name=name, folder=folder or str(cwd), is_wrapped=is_wrapped, **fields)

    def _with_paths(self, name: str, given: Json, inner: Unwrapped, cwd: Path) -> dict[str, Any]:
        """The fields that can hold paths."""

        def on_lack(path: str) -> None:
            what = f"{path} is outside the source and the job's `inputs`, so only a direct device has it"
            self._unhonoured[what][name] = None

        def mapped(words: list[str]) -> list[str]:
            return [self._paths.word(word, cwd, on_lack) for word in words]

        environment = given.get("ENVIRONMENT", [])
        modifications = [
            *filter(_HOSTS_PATH.fullmatch, environment),
            *given.get("ENVIRONMENT_MODIFICATION", ()),
            *inner.modifications,
        ]
        program, *args = inner.command
        return {
            "command": for_a_device([self._program(program, cwd), *mapped(args)]),
            "environment": mapped([entry for entry in environment if not _HOSTS_PATH.fullmatch(entry)]),
            "modifications": [self._modification(entry, cwd, on_lack) for entry in modifications],
            "required_files": mapped(given.get("REQUIRED_FILES", [])),
            **{field: [*map(self._paths.rooted, given.get(key, ()))] for key, field in _EXPRESSIONS.items()},
        }

    def _program(self, word: str, cwd: Path) -> str:
        """One of the host's keeps its path."""
        name = self._paths.carry(cwd / word) if "/" in word else None
        return f"{ROOT}/{name}" if name else word

    def _modification(self, entry: str, cwd: Path, on_lack: Callable[[str], None]) -> str:
        """`PATH=tools:$ENV{PATH}` holds the host's folders. Where a device lacks them, its own follow."""
        if found := _HOSTS_PATH.fullmatch(entry):
            return f"PATH=path_list_prepend:{self._paths.word(found[1], cwd, lambda _: None)}"
        return self._paths.word(entry, cwd, on_lack)
