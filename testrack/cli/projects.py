"""A job for what has none: a test program, or a folder with tests that are already built."""

import mmap
import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from testrack.builder.cmake_cache import CACHE_FILE, read_cache, top_of_build
from testrack.builder.ctest.asking import TEST_FILE, folders_with_tests
from testrack.cli.options import JOB_FILE, say
from testrack.core.elf import is_elf
from testrack.core.errors import InputError
from testrack.core.file_roles import is_program
from testrack.core.frameworks import FRAMEWORKS
from testrack.core.harnesses.cases import numbered
from testrack.core.home import OUTPUT_MARKER
from testrack.core.job_file.loading import LoadedJob, load_job, placed
from testrack.core.job_file.nodes import Node

Keys = dict[str, Any]
"""Of a job, as its file would have them."""

_JOB_SUFFIXES = (".yaml", ".yml", ".json")
_INPUT_NAMES = ("build", "build-folder", "testrack-build")
_NOT_SEARCHED = ("CMakeFiles", "_deps", "node_modules")


def job_at(path: Path, suites: Collection[str]) -> LoadedJob:
    if os.path.isfile(path / JOB_FILE):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return load_job(path / JOB_FILE, suites)
    if os.path.isdir(path):  # noqa: PTH112
        if not is_build_folder(path):
            remedy = f"`testrack init {path}` writes a job for it"
            raise InputError(f"{path} has no {JOB_FILE}, and is not a CMake build folder; {remedy}")
        keys = for_build_folder(path.resolve())
    elif path.suffix.lower() not in _JOB_SUFFIXES and _is_readable_program(path):
        keys = _for_program(path)
    else:
        return load_job(path, suites)
    return placed(_node(keys, str(path)), Path(), suites)


def is_build_folder(folder: Path) -> bool:
    return (folder / CACHE_FILE).is_file() or (folder / TEST_FILE).is_file()


def for_build_folder(folder: Path) -> Keys:
    """`folder` is a real path, at or below the top of a build."""
    top = top_of_build(folder)
    cache = read_cache(top)
    source = Path(os.path.realpath(cache.get("CMAKE_HOME_DIRECTORY", top)))
    source = source if source.is_dir() else top
    keys: Keys = {"name": as_name(cache.get("CMAKE_PROJECT_NAME", top.name)), "source": str(source)}
    top_name = os.path.relpath(top, source)
    if not top.is_relative_to(source):
        top_name = next(each for each in _INPUT_NAMES if not os.path.lexists(source / each))
        keys["inputs"] = {top_name: str(top)}

    def name_of(path: Path) -> str:
        return os.path.normpath(top_name / path.relative_to(top))

    if folders := [name_of(each) for each in folders_with_tests(folder)]:
        return keys | {"suites": ctest_suites(folders, "ctest")}
    if programs := {name_of(folder / path): kind for path, kind in test_programs(folder).items()}:
        return keys | {"suites": suites_for(programs)}
    remedy = "build it, or call enable_testing()"
    raise InputError(f"CTest has no tests in {folder}, and no test program is there; {remedy}")


def _is_readable_program(path: Path) -> bool:
    return os.access(path, os.R_OK) and path.is_file() and is_program(path.name, path)


def _for_program(path: Path) -> Keys:
    """It starts in the folder where the user is, if that holds it."""
    real, here = path.resolve(), Path.cwd()
    root = here if real.is_relative_to(here) and here != here.parent else real.parent
    kind = framework_of(real)
    uses = FRAMEWORKS[kind].title if kind else "no known framework, so it is one test"
    say(f"{path} uses {uses}.")
    suites = suites_for({str(real.relative_to(root)): kind or "command"})
    return {"name": as_name(real.name), "source": str(root), "suites": suites}


def framework_of(path: Path) -> str | None:
    if not is_elf(path):
        return None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        used = (
            key for key, each in FRAMEWORKS.items() if any(content.find(mark) >= 0 for mark in each.marks)
        )
        return next(used, None)


def test_programs(root: Path) -> dict[str, str]:
    """By its path in `root`, the framework of each program that has one."""
    found = {}
    for folder, subfolders, names in os.walk(root):
        is_ours = OUTPUT_MARKER in names
        subfolders[:] = sorted(
            each for each in subfolders if not (is_ours or each[0] == "." or each in _NOT_SEARCHED)
        )
        for path in (Path(folder, name) for name in sorted(names)):
            if not path.is_symlink() and _is_readable_program(path) and (kind := framework_of(path)):
                found[str(path.relative_to(root))] = kind
    return found


def suites_for(programs: dict[str, str], **common: Any) -> Keys:
    """A suite for each program or folder, of the kind that it is given with."""
    names = _distinct(as_name(Path(path).name) for path in programs)
    return {
        name: {**common, kind: [f"./{path}"] if kind == "command" else path}
        for name, (path, kind) in zip(names, programs.items(), strict=True)
    }


def ctest_suites(folders: Sequence[str], name: str, **common: Any) -> Keys:
    """A single one has that `name`."""
    if len(folders) == 1:
        return {name: {**common, "ctest": folders[0]}}
    return suites_for(dict.fromkeys(folders, "ctest"), **common)


def as_name(text: str) -> str:
    return re.sub(r"(?a)[^\w.-]+", "-", text).strip(".-")[:56] or "tests"


def _distinct(names: Iterable[str]) -> list[str]:
    return [name.replace(" #", "-") for name in numbered(names)]


def _node(value: Any, file: str) -> Node:
    if isinstance(value, dict):
        return Node({key: _node(each, file) for key, each in value.items()}, file, 0)
    return Node([_node(each, file) for each in value] if isinstance(value, list) else value, file, 0)
