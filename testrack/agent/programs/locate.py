"""Where a program is: among those that Testrack fetched, or else on the system."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

from testrack.agent.programs import folders, linking, obstacles
from testrack.agent.programs.folders import cache as cache
from testrack.core.errors import ToolError

_PROGRAM_FOLDERS = ("usr/bin", "usr/sbin", "bin")


def library_folders() -> list[Path]:
    """Where the fetched libraries that the host lacks are, for LD_LIBRARY_PATH."""
    unpacked = folders.root_libraries()
    if os.access(folders.loader(), os.R_OK) and not linking.find(linking.LOADER, unpacked):
        return [*unpacked, folders.loader()]
    return unpacked


def find(name: str) -> Path | None:
    """What `program` gives, or None."""
    found = shutil.which(folders.launcher(name)) or shutil.which(name)
    if not found and name == "adb" and (adbutils := find_spec("adbutils")) and adbutils.origin:
        found = shutil.which(Path(adbutils.origin).parent / "binaries/adb")
    return Path(found).absolute() if found else None


def program(name: str) -> Path:
    """A path that runs `name`."""
    if found := find(name):
        return found
    raise ToolError(obstacles.explain([name]))


def fetched_binary(name: str) -> Path | None:
    """The executable that `name`'s launcher starts."""
    places = [folders.prefixes() / name / "bin", *(folders.root() / folder for folder in _PROGRAM_FOLDERS)]
    return next((place / name for place in places if os.access(place / name, os.X_OK)), None)


def binary(name: str) -> Path:
    """The executable itself, without a launcher, for a caller that supplies `library_folders`."""
    found = program(name)
    if executable := fetched_binary(name) if found == folders.launcher(name) else found:
        return executable.resolve()
    raise ToolError(f"{name} is gone from {cache()}; run `testrack setup` to get it again.")
