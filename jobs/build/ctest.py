"""Asking CTest for the tests of a build folder."""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jobs.build.diagnosis import Excerpt
from jobs.build.shell import Shell
from jobs.ctest.listing import UNDISCOVERED
from jobs.errors import InputError
from jobs.log import CappedLog
from jobs.wire.wants import CTestQuery

Json = dict[str, Any]

_ANSWER_LIMIT_BYTES = 256 << 20
_CACHE_ENTRY = re.compile(r"^([\w.-]+):\w+=(.*)$", re.MULTILINE)

_AS_LISTED = UNDISCOVERED.replace(".", r".\n  ")

# gtest_discover_tests starts the program to list its cases, which this host cannot. So it is told of one
# case, which stands for all, and gets the properties that they would. The device lists the rest.
_WITHOUT_DISCOVERY = f"""
function(execute_process)
  cmake_parse_arguments(PARSE_ARGV 0 given "" "OUTPUT_VARIABLE;RESULT_VARIABLE;WORKING_DIRECTORY" "COMMAND")
  if(NOT given_COMMAND MATCHES "--gtest_list_tests")
    list(JOIN given_COMMAND " " line)
    message(FATAL_ERROR "its tests are found by running a program that is not for this host: ${{line}}")
  endif()
  string(REGEX MATCH "--gtest_filter=([^;]*)" filter "${{given_COMMAND}}")
  string(HEX "${{CMAKE_MATCH_1}}" filter)
  set(${{given_OUTPUT_VARIABLE}} "{_AS_LISTED}${{filter}}\\n" PARENT_SCOPE)
  set(${{given_RESULT_VARIABLE}} 0 PARENT_SCOPE)
endfunction()
"""
_EMULATOR_PROBE = """
cmake_minimum_required(VERSION 3.16)
project(probe NONE)
file(WRITE ${CMAKE_SOURCE_DIR}/emulator "${CMAKE_CROSSCOMPILING_EMULATOR}")
"""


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


def read_cache(folder: Path) -> dict[str, str]:
    """Empty if it is not a CMake build folder."""
    path = folder / "CMakeCache.txt"
    return dict(_CACHE_ENTRY.findall(path.read_text(errors="surrogateescape"))) if path.is_file() else {}


def list_tests(folder: Path, query: CTestQuery, tools: Tools) -> list[Json]:
    """CTest's own JSON for each, without the emulator of a cross build."""
    if not (folder / "CTestTestfile.cmake").is_file():
        remedy = "name the folder that CMake builds in, and call enable_testing() in the top CMakeLists.txt"
        raise InputError(f"CTest has no tests in {query.folder}, which lacks CTestTestfile.cmake; {remedy}")
    cache = read_cache(folder)
    systems = folder.glob("CMakeFiles/*/CMakeSystem.cmake")
    is_cross = any(each.is_file() and b'CMAKE_CROSSCOMPILING "TRUE"' in each.read_bytes() for each in systems)
    with tools.scratch() as scratch:
        # From a folder of its own, ctest leaves the logs of the user's last run alone.
        entry = f"subdirs({_quoted(folder)})\n"
        (scratch / "CTestTestfile.cmake").write_bytes(os.fsencode(_WITHOUT_DISCOVERY * is_cross + entry))
        (scratch / "CTestCustom.cmake").write_bytes(
            os.fsencode(f"include({_quoted(folder / 'CTestCustom.cmake')} OPTIONAL)")
        )
        emulator = _emulator(cache, scratch, tools.shell) if is_cross else []
        try:
            tests = _in_the_built_configuration(folder, cache, query, scratch, tools)
        finally:
            if is_cross:
                _forget_discovery(folder)
    for test in tests:
        command = test.get("command", [])
        is_emulated = emulator and command and Path(command[0]).name == Path(emulator[0]).name
        if is_emulated and command[1 : len(emulator)] == emulator[1:] and len(command) > len(emulator):
            test["command"] = command[len(emulator) :]
    return tests


def _in_the_built_configuration(
    folder: Path, cache: Mapping[str, str], query: CTestQuery, scratch: Path, tools: Tools
) -> list[Json]:
    """Without a word on which one that is, it is the one in which CTest finds the most programs."""
    choices = [tools.configurations[folder]] if folder in tools.configurations else []
    choices = choices or [*filter(None, cache.get("CMAKE_CONFIGURATION_TYPES", "").split(";"))]
    options = [["-C", name] for name in choices if {"-C", "--build-config"}.isdisjoint(query.args[::2])]
    ctest = _program(cache, "CMAKE_CTEST_COMMAND", "ctest")
    answers = (
        _ask([ctest, "--show-only=json-v1", *each, *query.args], scratch, tools.shell)
        for each in options or [[]]
    )
    return max(answers, key=lambda tests: sum("command" in test for test in tests))


def _ask(argv: list[str], scratch: Path, shell: Shell) -> list[Json]:
    output, errors = CappedLog(_ANSWER_LIMIT_BYTES), Excerpt()
    path = f"{shell.env.get('PATH', os.defpath)}{os.pathsep}{scratch / 'bin'}"
    status = shell.run(argv, scratch, output.write, {"PATH": path}, err=errors.write)
    text = output.value().decode(errors="replace")
    # A project's scripts can print before it.
    if status or not (start := re.search(r'^\{\s*"backtraceGraph"', text, re.MULTILINE)):
        raise InputError(f"ctest cannot list the tests:\n{errors.text() or text[-1000:]}")
    return list(json.JSONDecoder().raw_decode(text, start.start())[0]["tests"])


def _emulator(cache: Mapping[str, str], scratch: Path, shell: Shell) -> list[str]:
    """The words that CMake puts before a test's program. A toolchain file may set them outside the cache."""
    words = cache.get("CMAKE_CROSSCOMPILING_EMULATOR", "")
    if toolchain := cache.get("CMAKE_TOOLCHAIN_FILE"):
        (scratch / "CMakeLists.txt").write_text(_EMULATOR_PROBE)
        options = [
            f"-D{name}={cache[name]}" for name in ("CMAKE_GENERATOR", "CMAKE_MAKE_PROGRAM") if name in cache
        ]
        argv = [
            _program(cache, "CMAKE_COMMAND", "cmake"),
            "-S.",
            "-Bprobe",
            f"-DCMAKE_TOOLCHAIN_FILE={toolchain}",
        ]
        shell.run([*argv, *options], scratch, len)
        if (answer := scratch / "emulator").is_file() and not answer.is_symlink():
            words = answer.read_text(errors="replace") or words
    emulator = [*filter(None, words.split(";"))]
    if emulator and "/" not in emulator[0]:  # CTest shows no command whose program it cannot find.
        (scratch / "bin").mkdir()
        (scratch / "bin" / emulator[0]).touch(mode=0o755, exist_ok=False)
    return emulator


def _forget_discovery(folder: Path) -> None:
    """Or the user's own ctest would find the stand-ins."""
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if name != "CMakeFiles"]
        for path in (Path(parent, name) for name in names if re.search(r"_tests.*\.cmake$", name)):
            if path.is_file() and UNDISCOVERED.encode() in path.read_bytes():
                path.unlink()


def _program(cache: Mapping[str, str], entry: str, name: str) -> str:
    """The one that made the folder, if this host has it."""
    return cache[entry] if os.access(cache.get(entry, ""), os.X_OK) else name


def _quoted(path: Path) -> str:
    return '"' + re.sub(r'[\\"$;]', r"\\\g<0>", str(path)) + '"'
