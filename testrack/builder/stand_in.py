"""The tracer's libvulkan.so for a build's Android programs, made with the NDK that made them."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from testrack.builder.errors import BuildError
from testrack.builder.folder import erase
from testrack.builder.libraries import ndk_that_built
from testrack.builder.platforms import ndk_folders
from testrack.builder.steps import Steps
from testrack.core import elf
from testrack.core.libraries import is_for_android
from testrack.core.vulkan.tracer import (
    ANDROID_TARGETS,
    CAPTURING_FOLDER,
    SOURCES,
    STAND_IN,
    STAND_INS,
    ndk_compiler,
    stand_in_commands,
)


def stand_ins(steps: Steps, binaries: Sequence[Path]) -> dict[str, Path]:
    """By their names among the outputs. Without one a suite is unobserved, which does not fail its build."""
    is_android = (steps.plan.build.platform or "").startswith("android")
    by_abi = {
        linkage.architecture: path
        for path in binaries
        if (linkage := elf.linkage(path)) and (is_android or is_for_android(linkage))
    }
    made = {}
    for abi in sorted(by_abi.keys() & ANDROID_TARGETS):
        try:
            made[f"{STAND_INS}/{abi}/{STAND_IN}"] = _compiled(steps, abi, by_abi[abi], captures=False)
            made[f"{STAND_INS}/{abi}/{CAPTURING_FOLDER}/{STAND_IN}"] = _compiled(
                steps, abi, by_abi[abi], captures=True
            )
        except BuildError as error:
            steps.note(f"The tracer was not built for {abi}: {error}")
    return made


def _compiled(steps: Steps, abi: str, program: Path, *, captures: bool) -> Path:
    if not (
        clang := ndk_compiler([*ndk_that_built(program), *ndk_folders(steps.plan.stages, steps.plan.env)])
    ):
        raise BuildError("no NDK is known; set ANDROID_NDK on the builder")
    folder = steps.root.parent / f".{CAPTURING_FOLDER if captures else 'tracer'}-{abi}"
    erase(folder)
    shutil.copytree(SOURCES, folder, copy_function=shutil.copyfile)  # The sandbox does not show Testrack.
    folder.chmod(0o755)
    for argv in stand_in_commands(clang, abi, folder, folder, captures=captures):
        steps.run(argv, folder)
    if (library := folder / STAND_IN).resolve() != library or not library.is_file():
        raise BuildError(f"{clang} made no {STAND_IN}")
    return library
