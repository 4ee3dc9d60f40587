"""Asking CTest for the tests of a build folder."""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from testrack.builder.cmake_cache import read_cache, top_of_build
from testrack.builder.ctest import cross
from testrack.builder.diagnosis import Excerpt
from testrack.builder.shell import Shell
from testrack.core.errors import InputError
from testrack.core.log import CappedLog
from testrack.core.wire.wants import CTestQuery

Json = dict[str, Any]

TEST_FILE = "CTestTestfile.cmake"

_ANSWER_LIMIT_BYTES = 256 << 20
_ADDS_TESTS = re.compile(rb"^\s*(?:add_test|include)\(", re.MULTILINE)


@dataclass(frozen=True)
class Tools:
    """Where ctest runs."""

    shell: Shell
    configurations: Mapping[Path, str] = field(default_factory=dict)
    """By build folder, the one that was built."""

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix=".testrack-", dir=self.shell.writable) as folder:
            yield Path(folder)


class CtestAnswer(NamedTuple):
    tests: list[Json]
    """CTest's own JSON for each, without the emulator of a cross build."""
    notices: tuple[str, ...] = ()
    include: str = ""
    exclude: str = ""


def folders_with_tests(build: Path) -> list[Path]:
    """Where to call ctest. A project that calls enable_testing() in a subfolder has no tests at its top."""
    roots: dict[Path, bool] = {}
    for parent, subfolders, names in os.walk(build):
        subfolders[:] = sorted(name for name in subfolders if name not in ("CMakeFiles", "_deps", ".git"))
        if TEST_FILE in names:
            root = next(filter(Path(parent).is_relative_to, roots), Path(parent))
            roots[root] = roots.get(root) or bool(_ADDS_TESTS.search(Path(parent, TEST_FILE).read_bytes()))
    return [root for root, has_tests in roots.items() if has_tests]


def list_tests(folder: Path, query: CTestQuery, tools: Tools) -> CtestAnswer:
    if not (folder / TEST_FILE).is_file():
        remedy = "name the folder that CMake builds in, and call enable_testing() in the top CMakeLists.txt"
        if inner := folders_with_tests(folder):
            remedy = f"name {os.path.normpath(query.folder / inner[0].relative_to(folder))}, which has some"
        raise InputError(f"CTest has no tests in {query.folder}, which lacks {TEST_FILE}; {remedy}")
    top = top_of_build(folder)
    cache, is_cross = read_cache(top), cross.is_cross_build(top)
    args, by_name = cross.without_names(query.args) if is_cross else (query.args, {})
    with tools.scratch() as scratch:
        # From a folder of its own, ctest leaves the logs of the user's last run alone.
        preamble = cross.WITHOUT_DISCOVERY if is_cross else ""
        (scratch / TEST_FILE).write_bytes(os.fsencode(f"{preamble}subdirs({_quoted(folder)})\n"))
        custom = f"include({_quoted(folder / 'CTestCustom.cmake')} OPTIONAL)"
        (scratch / "CTestCustom.cmake").write_bytes(os.fsencode(custom))
        (scratch / "bin").mkdir()
        cmake = _program(cache, "CMAKE_COMMAND", "cmake")
        emulator = cross.emulator_of(cache, cmake, scratch, tools.shell) if is_cross else []
        if emulator and "/" not in emulator[0]:  # CTest shows no command whose program it cannot find.
            (scratch / "bin" / emulator[0]).touch(mode=0o755, exist_ok=False)
        argv = [_program(cache, "CMAKE_CTEST_COMMAND", "ctest"), "--show-only=json-v1", *args]
        try:
            answers = {
                name: _ask([*argv, "-C", name] if name else argv, scratch, tools.shell)
                for name in _configurations(top, cache, query, tools)
            }
        finally:
            if is_cross:
                cross.forget_discovery(top)
    for test in (test for tests in answers.values() for test in tests if "command" in test):
        test["command"] = cross.without_emulator(test["command"], emulator)
    tests, notices = _last_built(answers)
    return CtestAnswer(tests, notices, **by_name)


def _configurations(top: Path, cache: Mapping[str, str], query: CTestQuery, tools: Tools) -> list[str]:
    """Those that may be meant. An empty one leaves the choice to ctest and the suite's `args`."""
    if not {"-C", "--build-config"}.isdisjoint(query.args[::2]):
        return [""]
    names = tools.configurations.get(top) or cache.get("CMAKE_CONFIGURATION_TYPES", "")
    return names.split(";")


def _last_built(answers: Mapping[str, list[Json]]) -> tuple[list[Json], tuple[str, ...]]:
    """Of the configurations that have programs of their own, the one with the newest. With notices."""
    programs = {
        name: {test["command"][0] for test in tests if "command" in test} for name, tests in answers.items()
    }
    shared = set.intersection(*programs.values())
    changed_at = {name: max(map(_changed_at, each - shared), default=0) for name, each in programs.items()}
    if not (built := {name: time for name, time in changed_at.items() if time}):
        return next(iter(answers.values())), ()
    chosen = max(built, key=built.__getitem__)
    if others := [name for name in built if name != chosen]:
        remedy = f"`args: [-C, {others[0]}]` chooses another"
        return answers[chosen], (f"it has the tests of {chosen}, which was built last; {remedy}",)
    return answers[chosen], ()


def _changed_at(program: str) -> float:
    """Behind an emulator, CTest lists a program even if it is not built."""
    return Path(program).stat().st_mtime if Path(program).exists() else 0


def _ask(argv: list[str], scratch: Path, shell: Shell) -> list[Json]:
    output, errors = CappedLog(_ANSWER_LIMIT_BYTES), Excerpt()
    path = f"{shell.env.get('PATH', os.defpath)}{os.pathsep}{scratch / 'bin'}"
    status = shell.run(argv, scratch, output.write, {"PATH": path}, err=errors.write)
    text = output.value().decode(errors="replace")
    # A project's scripts can print before it.
    if status or not (start := re.search(r'^\{\s*"backtraceGraph"', text, re.MULTILINE)):
        raise InputError(f"ctest cannot list the tests:\n{errors.text() or text[-1000:]}")
    return list(json.JSONDecoder().raw_decode(text, start.start())[0]["tests"])


def _program(cache: Mapping[str, str], entry: str, name: str) -> str:
    """The one that made the folder, if this host has it."""
    return cache[entry] if os.access(cache.get(entry, ""), os.X_OK) else name


def _quoted(path: Path) -> str:
    return '"' + re.sub(r'[\\"$;]', r"\\\g<0>", str(path)) + '"'
