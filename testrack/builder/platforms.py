"""The checks, made before the first step, of whether this host has a build's toolchain."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from testrack.builder.errors import LackingError
from testrack.builder.presets.stages import Stage
from testrack.core.job_file.job import Build

NDK_VARIABLES = ("ANDROID_NDK", "ANDROID_NDK_HOME", "ANDROID_NDK_ROOT")
NO_NDK = "this builder has no Android NDK; set ANDROID_NDK to its folder"
_COMPILERS = {"CC": "CMAKE_C_COMPILER", "CXX": "CMAKE_CXX_COMPILER"}
_COMPILER_TOOLS = {"cc", "c++", "gcc", "g++", "clang", "clang++"}
_TOOLCHAIN = "CMAKE_TOOLCHAIN_FILE"
_CROSS_VARIABLES = {*_COMPILERS, *_COMPILERS.values(), _TOOLCHAIN, "CMAKE_SYSTEM_NAME"}
_MACHINE_ALIASES = {"amd64": "x86_64", "arm64": "aarch64", "arm64-v8a": "aarch64"}


def has_ndk(env: Mapping[str, str]) -> bool:
    return any(env.get(name) and Path(env[name]).is_dir() for name in NDK_VARIABLES)


def toolchain_files(stages: Sequence[Stage], env: Mapping[str, str], root: Path) -> list[Path]:
    """Those that come from the builder, not from the source."""
    named = (stage.directory / _settings(stage, env).get(_TOOLCHAIN, "") for stage in stages)
    return [path for path in named if not path.is_relative_to(root)]


def ndk_folders(stages: Sequence[Stage], env: Mapping[str, str]) -> list[Path]:
    settings = [env, *(_settings(stage, env) for stage in stages)]
    names = (*NDK_VARIABLES, "CMAKE_ANDROID_NDK")
    return [Path(each[name]) for each in settings for name in names if each.get(name)]


def named_compilers(build: Build, stages: Sequence[Stage], env: Mapping[str, str], root: Path) -> list[Path]:
    """Those of the builder that variables choose. CMake's must exist, unless a toolchain file decides."""
    choices = [_settings(stage, env) for stage in stages]
    found = []
    for settings in [*choices, *([env] if build.command else [])]:
        for short, long in _COMPILERS.items():
            name = long if settings.get(long) else short
            value = settings.get(name, "").partition(";")[0].strip()
            program = value.partition(" ")[0]  # Options may follow, or the path may hold a space.
            is_of_source = "/" in program and (root / value).is_relative_to(root)
            if not value or is_of_source or program in build.tools:
                continue
            if path := shutil.which(value, path=settings["PATH"]) or shutil.which(
                program, path=settings["PATH"]
            ):
                found.append(Path(path).absolute())
            elif (
                settings is not env and not settings.get(_TOOLCHAIN) and not _searches_source(settings, root)
            ):
                raise LackingError(f'this builder lacks the compiler "{value}", which {name} names')
    return found


def _searches_source(settings: Mapping[str, str], root: Path) -> bool:
    """Whether PATH leads into the source, which may hold the compiler and is not in place yet."""
    return any(Path(folder).is_relative_to(root) for folder in settings["PATH"].split(os.pathsep))


def check_platform(build: Build, stages: Sequence[Stage], env: Mapping[str, str], root: Path) -> None:
    for path in toolchain_files(stages, env, root):
        if not path.is_file():
            is_ndk = path.name == "android.toolchain.cmake" and not has_ndk(env)
            raise LackingError(NO_NDK if is_ndk else f"this builder lacks the toolchain file {path}")
    if not build.platform or not (stages or build.command):
        return
    system, _, machine = build.platform.partition("-")
    machine = _MACHINE_ALIASES.get(machine, machine)
    host = os.uname()
    if (system, machine) == (host.sysname.lower(), _MACHINE_ALIASES.get(host.machine, host.machine)):
        return
    named = {*build.env, *(name for stage in stages for name in (*stage.variables, *stage.environment))}
    if named & _CROSS_VARIABLES or build.tools.keys() & _COMPILER_TOOLS:
        return
    if system == "android":
        if not has_ndk(env):
            raise LackingError(NO_NDK)
    elif stages or not shutil.which(f"{machine}-{system}-gnu-gcc", path=env["PATH"]):
        raise LackingError(
            f"this builder is {host.sysname.lower()}-{host.machine}, and the build names no compiler "
            f"or toolchain file for {build.platform}"
        )


def _settings(stage: Stage, env: Mapping[str, str]) -> dict[str, str]:
    return {**env, **stage.environment, **stage.variables}
