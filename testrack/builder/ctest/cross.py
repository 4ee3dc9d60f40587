"""Listing the tests of a cross build, whose programs this host cannot start."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from testrack.builder.shell import Shell
from testrack.core.ctest.listing import UNDISCOVERED

_AS_LISTED = UNDISCOVERED.replace(".", r".\n  ")

# gtest_discover_tests starts the program to list its cases. So it is told of one case, which stands for
# all, and gets the properties that they would. The device lists the rest.
WITHOUT_DISCOVERY = f"""
function(execute_process)
  cmake_parse_arguments(PARSE_ARGV 0 given "" "OUTPUT_VARIABLE;RESULT_VARIABLE;WORKING_DIRECTORY" "COMMAND")
  if(NOT given_COMMAND MATCHES "--gtest_list_tests")
    list(JOIN given_COMMAND " " line)
    message(FATAL_ERROR "its tests are found by running a program that is not for this host; "
      "name that program in a suite of its framework, in place of `ctest`: ${{line}}")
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
_BY_NAME = {"-R": "include", "--tests-regex": "include", "-E": "exclude", "--exclude-regex": "exclude"}
_FOR_THE_PROBE = ("CMAKE_TOOLCHAIN_FILE", "CMAKE_GENERATOR", "CMAKE_MAKE_PROGRAM")


def is_cross_build(top: Path) -> bool:
    systems = top.glob("CMakeFiles/*/CMakeSystem.cmake")
    return any(each.is_file() and b'CMAKE_CROSSCOMPILING "TRUE"' in each.read_bytes() for each in systems)


def without_names(args: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """ctest's options, and apart from them those that choose by name, as fields of a listing."""
    pairs = list(zip(args[::2], args[1::2], strict=True))
    others = [word for pair in pairs if pair[0] not in _BY_NAME for word in pair]
    return others, {_BY_NAME[option]: value for option, value in pairs if option in _BY_NAME}


def emulator_of(cache: Mapping[str, str], cmake: str, scratch: Path, shell: Shell) -> list[str]:
    """The words that CMake puts before a test's program. A toolchain file may set them outside the cache."""
    words = cache.get("CMAKE_CROSSCOMPILING_EMULATOR", "")
    if cache.get("CMAKE_TOOLCHAIN_FILE"):
        (scratch / "CMakeLists.txt").write_text(_EMULATOR_PROBE)
        options = [f"-D{name}={cache[name]}" for name in _FOR_THE_PROBE if name in cache]
        shell.run([cmake, "-S.", "-Bprobe", *options], scratch, len)
        if (answer := scratch / "emulator").is_file() and not answer.is_symlink():
            words = answer.read_text(errors="replace") or words
    return [word for word in words.split(";") if word]


def without_emulator(command: Sequence[str], emulator: Sequence[str]) -> list[str]:
    """CTest gives the emulator's whole path, where the cache may have only its name."""
    start, rest = command[: len(emulator)], command[len(emulator) :]
    if emulator and rest and Path(start[0]).name == Path(emulator[0]).name and start[1:] == emulator[1:]:
        return list(rest)
    return list(command)


def forget_discovery(top: Path) -> None:
    """Or the user's own ctest would find the stand-ins."""
    for parent, subfolders, names in os.walk(top):
        subfolders[:] = [name for name in subfolders if name != "CMakeFiles"]
        for path in (Path(parent, name) for name in names if re.search(r"_tests.*\.cmake$", name)):
            if path.is_file() and UNDISCOVERED.encode() in path.read_bytes():
                path.unlink()
