"""A recipe as this builder would follow it: its environment, its tools, and so its cache key."""

import hashlib
import json
import os
import posixpath
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from testrack.builder.errors import LackingError
from testrack.builder.platforms import (
    NDK_VARIABLES,
    NO_NDK,
    check_platform,
    has_ndk,
    named_compilers,
    ndk_folders,
    toolchain_files,
)
from testrack.builder.presets.files import find_preset_files
from testrack.builder.presets.probe import Probe, scratch_copy
from testrack.builder.presets.stages import Stage, expand, names_read, plain_stage, with_preset
from testrack.builder.shell import CANNOT_RUN, Shell
from testrack.builder.shims import search_path
from testrack.core.job_file.job import Build, CMakeStage
from testrack.core.log import CappedLog
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle
from testrack.core.storage.parts import Tree
from testrack.core.vulkan.tracer import source_digest
from testrack.core.wire.wants import Wants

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
_ASKED_FOR_VERSION = ("cmake", "glslc", "cc", "c++")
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
    wants: Wants = field(default_factory=Wants)

    def key(self, source: str, trust: str) -> str:
        tracer = [source_digest()] if self.wants.stand_in else []
        return _digest([self.setup, self.wants.digest(), source, trust, *tracer])


def make_plan(build: Build, source: Tree, blobs: BlobStore, root: Path, shell: Shell) -> Plan:
    """Needs no folder: `root` is where the source would lie."""
    own = {name: value for name, value in os.environ.items() if not name.startswith(_SECRET_PREFIXES)}
    given = {name: expand(value, root, own) for name, value in build.env.items()}
    presets = {
        each.directory: find_preset_files(each.directory, source, blobs)
        for each in build.cmake
        if each.preset
    }
    texts = [content.decode(errors="replace") for files in presets.values() for content in files.values()]
    texts += [*build.env.values(), *(text for each in build.cmake for text in each.defines.values())]
    read = {name for text in texts for name in names_read(text)}
    keyed = {name: own[name] for name in {*_KEYED, *read} - {*_HARMLESS} if name in own}
    harmless = {name: own[name] for name in _HARMLESS if name in own}
    defaults = {"PATH": os.defpath, "LANG": "C.UTF-8", "CMAKE_BUILD_PARALLEL_LEVEL": str(os.cpu_count())}
    env = defaults | harmless | keyed | given
    shell = replace(shell, env=env)

    paths = _find_tools(build, env, root, source)
    external = {name: path for name, path in paths.items() if path and not path.is_relative_to(root)}
    asked = {name: external[name] for name in _ASKED_FOR_VERSION if name in external}
    versions = _versions(asked, shell, needed=_needed(build))
    tools = {name: _describe(name, path, versions.get(name, "")) for name, path in paths.items()}
    env = env | {
        "PATH": search_path(root.parent, build.tools, env["PATH"]),
        "GIT_CEILING_DIRECTORIES": str(root.parent),
    }

    reader = _StageReader(source, blobs, root, presets, paths.get("cmake") or Path("cmake"), tools)
    stages = tuple(reader.read(each, replace(shell, env=env)) for each in build.cmake)
    if (build.platform or "").startswith("android") and read & {*NDK_VARIABLES} and not has_ndk(env):
        # `read` covers every preset in the files. These stages use an NDK if one would change them.
        with_ndk = replace(shell, env=env | {name: f"/{name}" for name in NDK_VARIABLES if name not in given})
        if stages != tuple(reader.read(each, with_ndk) for each in build.cmake):
            raise LackingError(NO_NDK)
    check_platform(build, stages, env, root)

    compilers = named_compilers(build, stages, env, root)
    releases = _versions({str(path): path for path in compilers}, shell, needed=())
    ndks = [folder / "source.properties" for folder in ndk_folders(stages, env)]
    stamps = [
        _stamp(path) for path in (*external.values(), *compilers, *ndks, *toolchain_files(stages, env, root))
    ]
    recipe = build.model_dump(exclude={"required", "timeout"})
    settings = [_portable(stage, root) for stage in stages]
    return Plan(
        build=build,
        stages=stages,
        env=env,
        programs={name: str(paths[name]) for name in build.tools},
        tools=tools,
        setup=_digest([recipe, keyed, settings, versions, [*releases.values()], stamps, os.uname().machine]),
    )


@dataclass(frozen=True)
class _StageReader:
    source: Tree
    blobs: BlobStore
    root: Path
    presets: Mapping[str, Mapping[str, bytes]]
    """The preset files, by the directory of their stage."""
    cmake: Path
    tools: Mapping[str, str | None]

    def read(self, spec: CMakeStage, shell: Shell) -> Stage:
        stage = plain_stage(spec, self.root, shell.env)
        if not spec.preset:
            return stage
        files = self.presets[spec.directory]
        part = Bundle(files={name: self.source.files[name] for name in files}, links=self.source.links)
        needed = (
            self.source
            if self.cmake.is_relative_to(self.root)
            else self.blobs.tree(self.blobs.put_bundle(part))
        )
        with scratch_copy(needed, self.root.name, self.blobs, shell) as copy:
            probe = Probe(shell, self.cmake, copy, self.root.parent, spec.directory, files)
            return with_preset(stage, spec.preset, probe, self.tools)


def _portable(stage: Stage, root: Path) -> list[list[str]]:
    """What a preset sets, which may come from outside the source, in words that fit any build folder."""
    environment = {name: value for name, value in stage.environment.items() if name not in _HARMLESS}
    return [
        sorted(
            f"{name}={value}".replace(str(root), "<root>").replace(str(root.parent), "<work>")
            for name, value in each.items()
        )
        for each in (stage.variables, environment)
    ]


def _needed(build: Build) -> list[str]:
    """The programs without which the build cannot start. One that the source holds comes with the source."""
    program = [word for word in build.command[:1] if "/" not in word or word.startswith("/")]
    return [
        *(["glslc"] if build.shaders else []),
        *(["cmake"] if build.cmake else []),
        *program,
        *build.tools,
    ]


def _find_tools(build: Build, env: Mapping[str, str], root: Path, source: Tree) -> dict[str, Path | None]:
    def find(word: str) -> Path | None:
        word = os.path.expanduser(word)  # noqa: PTH111 (a Path would lose a leading "./")
        if "/" in word and not word.startswith("/"):
            name = posixpath.normpath(word)
            return root / name if name in source.files or name in source.links else None
        found = shutil.which(word, path=env["PATH"])
        return Path(found).absolute() if found else None

    words = {name: name for name in _needed(build)}
    if build.cmake or build.command:
        words |= {name: name for name in _USUAL_TOOLS}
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

    with ThreadPoolExecutor() as pool:
        return dict(zip(paths, pool.map(ask, paths), strict=True))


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
