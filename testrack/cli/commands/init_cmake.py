"""Finds out, by configuring a CMake project in a scratch folder, how to build it so that it has tests."""

import json
import os
import posixpath
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from testrack.builder.cmake_cache import read_cache
from testrack.builder.ctest.asking import folders_with_tests
from testrack.builder.deadline import Deadline
from testrack.builder.diagnosis import Excerpt
from testrack.builder.plan import make_plan
from testrack.builder.shell import Shell
from testrack.builder.snapshot import snapshot
from testrack.cli.options import say
from testrack.cli.projects import Keys, ctest_suites, suites_for
from testrack.core.errors import InputError, TestrackError, ToolError
from testrack.core.frameworks import FRAMEWORKS
from testrack.core.home import home
from testrack.core.job_file.job import Build
from testrack.core.processes import scratch_folder
from testrack.core.storage.blobs import BlobStore

_CONFIGURE_TIMEOUT_S = 900
_MOST_PRESETS = 3
_BUILD = "native"
_TEST_OPTION = re.compile(r"(?i)(?:\w*_)?(?:(?:build|enable|with)_)?(?:unit_?)?test(?:s|ing)?")
_OFF = ("", "0", "OFF", "NO", "FALSE")
_FOR_ANOTHER_HOST = re.compile(r"(?i)android|ios|apple|mac|osx|xcode|win|msvc|wasm|emscripten|cross")


def for_cmake_project(root: Path) -> Keys:
    if not shutil.which("cmake"):
        raise ToolError(f"{root} is a CMake project, but cmake is not on PATH; install it, and try again")
    complaint = ""
    for preset, folder in [*_presets(root), (None, "build")]:
        stage: Keys = {"preset": preset} if preset else {}
        for _ in ("as it is", "with its tests turned on"):
            with scratch_folder() as trial:
                if failure := _configure(root, trial, stage):
                    complaint = complaint or failure
                    break
                if suites := _suites(root, trial, folder):
                    return {"builds": {_BUILD: {"cmake": stage}}, "suites": suites}
                options = _test_options_that_are_off(trial)
            if not options:
                break
            stage |= {"defines": dict.fromkeys(options, "ON")}
    if complaint:
        say(f"CMake cannot configure the project as it is, so the job may need `defines`:\n{complaint}")
        return {"builds": {_BUILD: {"cmake": {}}}, "suites": {"all": {"build": _BUILD, "ctest": "build"}}}
    raise InputError(
        f"the project in {root} gives CTest no tests, and builds no program of a known test framework"
    )


def _test_options_that_are_off(trial: Path) -> list[str]:
    cache = read_cache(trial)
    return [name for name in cache if _TEST_OPTION.fullmatch(name) and cache[name].upper() in _OFF]


def _shell() -> Shell:
    return Shell(Deadline("configuring the project", _CONFIGURE_TIMEOUT_S), None, dict(os.environ))


def _presets(root: Path) -> Iterator[tuple[str, str]]:
    """The first few that this host can build, each with the name of its build folder."""
    listing = bytearray()
    _shell().run(["cmake", "--list-presets"], root, listing.extend)
    names = re.findall(r'^  "([^"]+)"', listing.decode(errors="replace"), re.MULTILINE)
    if not (names := [name for name in names if not _FOR_ANOTHER_HOST.search(name)][:_MOST_PRESETS]):
        return
    blobs = BlobStore(home() / "blobs")
    source = blobs.tree(snapshot(root, blobs, home(), paths=(), whole=True).bundle)
    for name in names:
        try:
            [stage] = make_plan(
                Build.model_validate({"cmake": {"preset": name}}), source, blobs, root, _shell()
            ).stages
        except TestrackError:
            continue
        if "CMAKE_SYSTEM_NAME" not in stage.variables:
            is_inside = stage.binary_dir.is_relative_to(root)
            yield name, str(stage.binary_dir.relative_to(root)) if is_inside else stage.binary_dir.name


def _configure(root: Path, trial: Path, stage: Keys) -> str | None:
    """Gives CMake's complaint."""
    options = [f"--preset={stage['preset']}"] if "preset" in stage else []
    options += [f"-D{name}={value}" for name, value in stage.get("defines", {}).items()]
    say(" ".join(["Trying cmake", *options]))
    query = trial / ".cmake/api/v1/query/codemodel-v2"
    query.parent.mkdir(parents=True)
    query.touch()
    output = Excerpt()
    status = _shell().run(["cmake", "-S", str(root), "-B", str(trial), *options], root, output.write)
    return output.text() if status else None


def _suites(root: Path, trial: Path, folder: str) -> Keys:
    """CTest's tests, or else the programs that use a framework. `folder` is where the job's build will be."""
    folders = [posixpath.normpath(folder / each.relative_to(trial)) for each in folders_with_tests(trial)]
    if folders:
        return ctest_suites(folders, "all", build=_BUILD)
    targets = [
        json.loads(path.read_bytes()) for path in sorted(trial.glob(".cmake/api/v1/reply/target-*.json"))
    ]
    programs = {}
    for target in (each for each in targets if each["type"] == "EXECUTABLE"):
        path = target["artifacts"][0]["path"]
        name = os.path.relpath(path, root) if path.startswith("/") else posixpath.join(folder, path)
        if not name.startswith("../") and (kind := _framework_of(root, target)):
            programs[name] = kind
    makes_shaders = any(
        ".spv" in source["path"] for target in targets for source in target.get("sources", ())
    )
    return suites_for(programs, build=_BUILD, **({"files": "**/*.spv"} if makes_shaders else {}))


def _framework_of(root: Path, target: dict[str, Any]) -> str | None:
    """By the libraries that the target links, or the headers that it includes."""
    sources = (root / source["path"] for source in target["sources"])
    texts = [path.read_text(errors="replace") for path in sources if path.is_file()]
    words = [word for text in texts for word in re.findall(r'#\s*include\s*[<"](\w+)', text)]
    for fragment in target.get("link", {}).get("commandFragments", ()):
        words += re.findall(r"(?:^-l|\blib)([A-Za-z0-9]+)[^/]*$", fragment["fragment"])
    return next(
        (key for key in FRAMEWORKS if any(word.lower() in (key, key.rstrip("2")) for word in words)), None
    )
