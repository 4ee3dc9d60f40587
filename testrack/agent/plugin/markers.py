"""What a test's markers ask of a device."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from testrack.agent.plugin.messages import DeviceHandle
from testrack.core.errors import InputError
from testrack.core.job_file.device_selector import khronos_spelling
from testrack.core.vulkan import demands
from testrack.core.vulkan.spirv import Needs, read_modules, spv_files


@dataclass(frozen=True)
class MarkerNeeds:
    features: tuple[str, ...] = ()
    shaders: tuple[str, ...] = ()
    modules: tuple[tuple[str, Needs], ...] = ()
    """Those in `shaders`, by name."""
    mistake: str | None = None
    """What is wrong with the markers. Such a test goes to any device, and is an error there."""

    def able(self, handles: Iterable[DeviceHandle]) -> list[DeviceHandle]:
        return [handle for handle in handles if self.objection(handle) is None]

    def objection(self, handle: DeviceHandle) -> str | None:
        return demands.objection(handle.name, handle.facts.profile, self.modules, self.features)


def demand_of(item: pytest.Item) -> MarkerNeeds:
    root = item.config.invocation_params.dir
    try:
        features = tuple(map(_feature, _arguments(item, "needs_features")))
        shaders = tuple(os.path.relpath(root / path, root) for path in _arguments(item, "needs_shaders"))
        modules = tuple(module for path in shaders for module in _modules(root, path))
        return MarkerNeeds(features, shaders, modules)
    except InputError as error:
        return MarkerNeeds(mistake=str(error))


def _arguments(item: pytest.Item, marker: str) -> list[str]:
    marks = list(item.iter_markers(marker))
    arguments = [argument for mark in marks for argument in mark.args]
    malformed = any(mark.kwargs or not mark.args for mark in marks)
    if malformed or not all(isinstance(argument, str | os.PathLike) for argument in arguments):
        raise InputError(f'{marker} takes one or more names, as in {marker}("first", "second")')
    return [str(argument) for argument in arguments]


@cache
def _feature(name: str) -> str:
    try:
        return khronos_spelling(name.strip())
    except ValueError as error:
        raise InputError(f"needs_features: {error}") from None


@cache
def _modules(root: Path, path: str) -> list[tuple[str, Needs]]:
    """Those in a file, or in the `.spv` files of a folder."""
    files = [root / path] if (root / path).is_file() else spv_files(root / path)
    names = sorted(os.path.relpath(file, root) for file in files)
    if not names:
        raise InputError(
            f"needs_shaders: there is no SPIR-V at {path}; build it, and in a job name it in `shaders`"
        )
    try:
        return [module for name in names for module in read_modules(name, (root / name).read_bytes()).items()]
    except OSError as error:
        raise InputError(f"needs_shaders: cannot read {path}: {error.strerror}") from error
