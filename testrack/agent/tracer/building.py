"""Compiling the native tracer, once for each host, into the user's cache."""

import hashlib
import json
import os
import platform
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import platformdirs
from filelock import FileLock

from testrack.core.errors import TestrackError
from testrack.core.processes import tethered
from testrack.core.vulkan.tracer import (
    CAPTURE,
    CAPTURING,
    LAYER,
    RELAY,
    WITNESS,
    command,
    source_digest,
    stand_in_commands,
)

LAYER_FILE = "tracer.so"
WITNESS_FILE = "libasan.so/../witness.so"
"""AddressSanitizer refuses to start behind a preloaded library, unless that one's path names its runtime."""
RELAY_FILE = "relay"
MANIFESTS = "vulkan/implicit_layer.d"

_COMPILERS = ("cc", "gcc", "clang", "c++", "g++", "clang++")
_TIMEOUT_S = 120
_MANIFEST = {
    "name": "VK_LAYER_TESTRACK_tracer",
    "type": "GLOBAL",
    "library_path": f"../../{LAYER_FILE}",
    "api_version": "1.99.0",  # Some loaders leave out a layer that is older than the program asks for.
    "implementation_version": "1",
    "description": "Testrack's tracer",
    "functions": {
        "vkGetInstanceProcAddr": "testrack_instance_lookup",
        "vkGetDeviceProcAddr": "testrack_device_lookup",
    },
    "pre_instance_functions": {"vkEnumerateInstanceLayerProperties": "testrack_list_layers"},
}


class TracerError(TestrackError):
    """Why tests cannot be traced, and what to do about it. It completes a sentence."""


def built_for_host() -> Path:
    """The folder with the layer, its manifest, the witness and the relay."""
    return cached_folder([source_digest(), _MANIFEST, platform.machine(), platform.libc_ver()], _build)


def capturing_built() -> Path:
    """The folder with the layer that also captures, and its manifest."""
    key = [source_digest(), _MANIFEST, platform.machine(), platform.libc_ver(), CAPTURING]
    return cached_folder(key, partial(_build, build=build_capturing_with))


def stand_in_built(clang: Path, abi: str, *, captures: bool = False) -> Path:
    """The folder with the stand-in for Android."""

    def fill(folder: Path) -> None:
        for argv in stand_in_commands(clang, abi, folder, captures=captures):
            _run(argv)

    return cached_folder([source_digest(), clang, abi, captures], fill)


def cached_folder(key: object, fill: Callable[[Path], None]) -> Path:
    """A folder in the user's cache, which is whole if it is there."""
    name = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    folder = platformdirs.user_cache_path("testrack").absolute() / "tracer" / name
    try:
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.with_suffix(".lock"), timeout=2 * _TIMEOUT_S):
                if not folder.exists():
                    shutil.rmtree(draft := folder.with_suffix(".draft"), ignore_errors=True)
                    draft.mkdir()
                    fill(draft)
                    draft.rename(folder)
    except OSError as error:
        remedy = "make room there, or set XDG_CACHE_HOME to a folder of your own"
        raise TracerError(f"the tracer cannot be kept in {folder.parent} ({error}); {remedy}") from None
    return folder


def write_manifest(folder: Path, layer: dict[str, object]) -> None:
    """As an implicit layer's, which needs none of the variables that jobs and programs set for theirs."""
    layer = layer | {"disable_environment": {"TESTRACK_NO_LAYERS": "1"}}
    (folder / MANIFESTS).mkdir(parents=True)
    (folder / MANIFESTS / "layer.json").write_text(
        json.dumps({"file_format_version": "1.1.2", "layer": layer})
    )


def build_with(compiler: str, folder: Path, *flags: str) -> None:
    (folder / WITNESS_FILE.partition("/")[0]).mkdir(exist_ok=True)
    _run(command(compiler, LAYER, folder / LAYER_FILE, *flags))
    _run(command(compiler, WITNESS, folder / WITNESS_FILE, *flags))
    _run(command(compiler, RELAY, folder / RELAY_FILE, *flags))
    write_manifest(folder, dict(_MANIFEST))


def build_capturing_with(compiler: str, folder: Path, *flags: str) -> None:
    _run(command(compiler, (*LAYER, *CAPTURE), folder / LAYER_FILE, CAPTURING, *flags))
    write_manifest(folder, dict(_MANIFEST))


def _build(folder: Path, build: Callable[[str, Path], None] = build_with) -> None:
    """CC is not asked, since it may well name a compiler for another machine."""
    complaints = []
    for compiler in filter(None, map(shutil.which, _COMPILERS)):
        try:
            return build(compiler, folder)
        except TracerError as error:
            complaints.append(str(error))
    cause = complaints[0] if complaints else "there is no C or C++ compiler on PATH"
    remedy = "install gcc or clang, with the C library's headers, on the host that runs the tests"
    raise TracerError(f"the tracer cannot be built: {cause}; {remedy}")


def _run(argv: list[str]) -> None:
    env = os.environ | {"LC_ALL": "C"}
    try:
        with tethered(argv, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as compiler:
            lines = compiler.communicate(timeout=_TIMEOUT_S)[0].decode(errors="replace").splitlines()
    except (OSError, subprocess.TimeoutExpired) as error:
        raise TracerError(f"{argv[0]} did not run to its end ({type(error).__name__})") from None
    if compiler.returncode:
        telling = [line for line in lines if "error" in line] or lines or ["nothing"]
        raise TracerError(f'{argv[0]} failed, and said "{telling[0][:300]}"')
