"""A recipe as this builder would follow it: its environment, its tools, and so its cache key."""

import hashlib
import json
import os
import posixpath
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from jobs.blobs import BlobStore
from jobs.build.errors import LackingError
from jobs.build.platforms import COMPILER_VARIABLES, NDK_VARIABLES, check_platform, toolchain_files
from jobs.build.presets import Macros, Stage, names_read, read_stage
from jobs.build.shell import CANNOT_RUN, Shell
from jobs.bundle import Bundle
from jobs.log import CappedLog
from jobs.spec.job import Build

_KEYED = (
    *("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "LD_LIBRARY_PATH", "PKG_CONFIG_PATH"),
    *("CMAKE_GENERATOR", "CMAKE_PREFIX_PATH", "VULKAN_SDK", "JAVA_HOME", "ANDROID_HOME", *NDK_VARIABLES),
)
_HARMLESS = (
    *("PATH", "HOME", "USER", "TMPDIR", "CMAKE_BUILD_PARALLEL_LEVEL", "SSL_CERT_FILE"),
    *("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"),
)
_SECRET_PREFIXES = ("TESTRACK_", "CELERY_")
_USUAL_TOOLS = ("cmake", "glslc", "cc", "c++", "gcc", "g++", "clang", "clang++", "ninja", "make")
# A wrapper script stays the same when the tool behind it changes, so these are also asked.
_ASKED_FOR_VERSION = ("cmake", "glslc", "cc", "c++", *COMPILER_VARIABLES)
_VERSION_LIMIT_BYTES = 4096


@dataclass(frozen=True)
class Plan:
    build: Build
    stages: tuple[Stage, ...]
    env: dict[str, str]
    programs: dict[str, str]
    """By name, the path of each program that `tools` sets."""
    tools: dict[str, str | None]
    """By name, each tool's version and path in words. None where it is absent."""
    setup: str
    """The digest of every input but the source."""

    def key(self, source: str, trust: str) -> str:
        return _digest([self.setup, source, trust])


def make_plan(build: Build, source: Bundle, blobs: BlobStore, root: Path, shell: Shell) -> Plan:
    """Needs no folder: `root` is where the source would lie."""
    own = {name: value for name, value in os.environ.items() if not name.startswith(_SECRET_PREFIXES)}
    given = {name: Macros({"sourceDir": str(root)}, own).expand(value) for name, value in build.env.items()}
    stages = tuple(read_stage(stage, source, blobs, root, own | given) for stage in build.cmake)
    read = names_read(json.dumps(build.env)).union(*(stage.reads for stage in stages))
    keyed = {name: own[name] for name in {*_KEYED, *read} - {*_HARMLESS} if name in own}
    harmless = {name: own[name] for name in _HARMLESS if name in own}
    defaults = {"PATH": os.defpath, "LANG": "C.UTF-8", "CMAKE_BUILD_PARALLEL_LEVEL": str(os.cpu_count())}
    env = defaults | harmless | keyed | given
    check_platform(build, stages, env, root)

    paths = _find_tools(build, stages, env, root, source)
    external = {name: path for name, path in paths.items() if path and not path.is_relative_to(root)}
    versions = _versions(external, replace(shell, env=env), needed=_needed(build))
    ndks = [Path(env[name], "source.properties") for name in NDK_VARIABLES if env.get(name)]
    stamps = [_stamp(path) for path in (*external.values(), *ndks, *toolchain_files(stages, root))]
    recipe = build.model_dump(exclude={"required", "timeout"})
    return Plan(
        build=build,
        stages=stages,
        env=env,
        programs={name: str(paths[name]) for name in build.tools},
        tools={name: _describe(name, path, versions.get(name, "")) for name, path in paths.items()},
        setup=_digest([recipe, keyed, versions, stamps, os.uname().machine]),
    )


def _needed(build: Build) -> list[str]:
    """The programs without which the build cannot start. One that the source holds comes with the source."""
    program = [word for word in build.command[:1] if "/" not in word or word.startswith("/")]
    return [
        *(["glslc"] if build.shaders else []),
        *(["cmake"] if build.cmake else []),
        *program,
        *build.tools,
    ]


def _find_tools(
    build: Build, stages: Sequence[Stage], env: Mapping[str, str], root: Path, source: Bundle
) -> dict[str, Path | None]:
    def find(word: str) -> Path | None:
        word = os.path.expanduser(word)  # noqa: PTH111 (a Path would lose a leading "./")
        if "/" in word and not word.startswith("/"):
            name = posixpath.normpath(word)
            return root / name if name in source.files or name in source.links else None
        found = shutil.which(word, path=env["PATH"])
        return Path(found).absolute() if found else None

    settings = [env, *(stage.environment for stage in stages), *(stage.variables for stage in stages)]
    compilers = {name: each[name] for each in settings for name in COMPILER_VARIABLES if each.get(name)}
    words = {name: name for name in _needed(build)}
    if build.cmake or build.command:
        words |= {name: name for name in _USUAL_TOOLS}
        words |= {name: value.partition(" ")[0] for name, value in compilers.items()}
    paths = {name: find(word) for name, word in sorted((words | build.tools).items())}
    for name in _needed(build):
        if name in build.tools and not paths[name]:
            place = build.tools[name]
            raise LackingError(f"this builder has no {name} at {place}, where tools.{name} points")
        if not paths[name]:
            raise LackingError(f"this builder lacks {name}; install it, or set tools.{name} to its path")
    return paths


def _versions(paths: Mapping[str, Path], shell: Shell, needed: Sequence[str]) -> dict[str, str]:
    def ask(name: str) -> str:
        output = CappedLog(_VERSION_LIMIT_BYTES)
        status = shell.run([str(paths[name]), "--version"], Path("/"), output.write)
        text = output.value().decode(errors="replace").strip()
        if status in CANNOT_RUN and name in needed:
            raise LackingError(f"{name} at {paths[name]} does not run on this builder: {text}")
        return text

    names = [name for name in _ASKED_FOR_VERSION if name in paths]
    with ThreadPoolExecutor() as pool:
        return dict(zip(names, pool.map(ask, names), strict=True))


def _describe(name: str, path: Path | None, version: str) -> str | None:
    details = ", ".join([*version.splitlines()[:1], str(path)])
    return f"{name} ({details})" if path else None


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
