"""Questions to the host's dynamic linker."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

LOADER = "libvulkan.so.1"

_TIMEOUT_S = 30
_FOUND = re.compile(r"^\t(\S+) => (/.*) \(0x\w+\)$", re.MULTILINE)
_LACKING = re.compile(r"^\t(\S+) => not found$|version `(\S+)' not found", re.MULTILINE)


def find(library: str, folders: Sequence[Path] = ()) -> Path | None:
    """The file that a program gets for this name, with `folders` on its LD_LIBRARY_PATH."""
    listing = _ask(["/bin/sh", "-c", ":"], folders, LD_TRACE_LOADED_OBJECTS="1", LD_PRELOAD=library)
    return _found(listing).get(library)


def libraries(file: Path, folders: Sequence[Path]) -> dict[str, Path]:
    """All that are loaded with a program or library, by name."""
    return _found(_ldd(file, folders))


def lacking(file: Path, folders: Sequence[Path], loaded: Path | None = None) -> list[str]:
    """The libraries, and versions of them, for want of which `file` cannot be loaded after `loaded`."""
    listing = _ldd(file, folders, LD_PRELOAD=str(loaded or ""))
    return sorted({library or version for library, version in _LACKING.findall(listing)})


def _found(listing: str) -> dict[str, Path]:
    return {name: Path(path) for name, path in _FOUND.findall(listing)}


def _ldd(file: Path, folders: Sequence[Path], **variables: str) -> str:
    ldd = shutil.which("ldd") or shutil.which("ldd", path=os.defpath)
    return _ask([ldd, str(file)], folders, **variables) if ldd else ""


def _ask(argv: list[str], folders: Sequence[Path], **variables: str) -> str:
    environment = {"PATH": os.defpath, "LD_LIBRARY_PATH": os.pathsep.join(map(str, folders)), **variables}
    done = subprocess.run(argv, env=environment, capture_output=True, timeout=_TIMEOUT_S)
    return os.fsdecode(done.stdout + done.stderr)
