"""What CMake has noted in a build folder."""

import re
from pathlib import Path

CACHE_FILE = "CMakeCache.txt"

_ENTRY = re.compile(r"^([\w.-]+):\w+=(.*)$", re.MULTILINE)


def read_cache(folder: Path) -> dict[str, str]:
    """Empty if it is not the top of a CMake build."""
    path = folder / CACHE_FILE
    return dict(_ENTRY.findall(path.read_text(errors="surrogateescape"))) if path.is_file() else {}


def top_of_build(folder: Path) -> Path:
    """The folder itself if it is in no CMake build."""
    return next((each for each in (folder, *folder.parents) if (each / CACHE_FILE).is_file()), folder)
