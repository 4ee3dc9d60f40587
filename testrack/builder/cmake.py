"""Configuring and building one CMake stage."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from testrack.builder.errors import BreakdownError, BuildError
from testrack.builder.presets.files import edited
from testrack.builder.presets.stages import Stage
from testrack.builder.steps import Steps

_NOT_FOUND = re.compile(rb"^(CMAKE_(?:C_COMPILER|CXX_COMPILER|MAKE_PROGRAM)):\w+=\1-NOTFOUND$", re.MULTILINE)
_DEFAULT_CONFIGURATION = re.compile(rb"^include CMakeFiles/impl-(.+)\.ninja$", re.MULTILINE)
_DISCOVERY_MODES = [f"CMAKE_{each}_DISCOVER_TESTS_DISCOVERY_MODE" for each in ("GTEST", "CATCH")]
_HEAD_BYTES = 1 << 20


@dataclass(frozen=True)
class BuildTree:
    """What a stage has built."""

    folder: Path
    configuration: str | None
    """For `ctest -C`. None unless the generator has several."""


def build_stage(stage: Stage, steps: Steps) -> BuildTree:
    _unlink_ways_out(stage.binary_dir, steps.root.parent)
    _configure(stage, steps)
    targets = ["--target", *stage.targets] if stage.targets else []
    if stage.build_preset:
        with edited(steps.root, stage.to_redirect, stage.redirect):
            steps.run(["cmake", "--build", f"--preset={stage.build_preset}", *targets], stage.directory)
    else:
        cmake = shutil.which("cmake", path=steps.shell.env["PATH"]) or "cmake"  # The preset may set PATH.
        steps.run([cmake, "--build", str(stage.binary_dir), *targets], steps.root, stage.environment)
    return BuildTree(stage.binary_dir, _configuration(stage))


def _configuration(stage: Stage) -> str | None:
    """Ninja Multi-Config, the one such generator on Linux, builds by default what build.ninja includes."""
    if default := _DEFAULT_CONFIGURATION.search(_head(stage.binary_dir / "build.ninja")):
        return stage.configuration or default[1].decode(errors="replace")
    return None


def _configure(stage: Stage, steps: Steps) -> None:
    preset = [f"--preset={stage.configure_preset}"] if stage.configure_preset else []
    defines = [f"-D{name}={value}" for name, value in stage.defines.items()]
    settings = stage.variables.keys() | stage.environment.keys() | steps.shell.env.keys()
    if settings & {"CMAKE_TOOLCHAIN_FILE", "CMAKE_SYSTEM_NAME"}:
        # Or discovering tests would fail the build, by running a program that is not for this host.
        defines += [f"-D{name}=PRE_TEST" for name in _DISCOVERY_MODES if name not in settings]
        defines.append("--no-warn-unused-cli")
    try:
        steps.run(
            ["cmake", "-S", str(stage.directory), "-B", str(stage.binary_dir), *preset, *defines], steps.root
        )
    except BuildError as error:
        if absent := _NOT_FOUND.search(_head(stage.binary_dir / "CMakeCache.txt")):
            raise BreakdownError(f"CMake found no {absent[1].decode()} on it; install one") from error
        raise


def _unlink_ways_out(folder: Path, work: Path) -> None:
    """A working tree's `build` is often a link to another disk, and what lies there is not ours."""
    for path in (*reversed(folder.parents), folder):
        leads_out = path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(work)
        if leads_out and path.is_relative_to(work):
            path.unlink()


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)
