"""Whether a file is a program, other code, or data, by how it starts."""

import re
from pathlib import Path

from testrack.core import elf
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import LISTING_SUFFIX, File
from testrack.core.vulkan import instructions

_PROGRAM_STARTS = (elf.MAGIC, b"#!")
_NOT_A_PROGRAM = re.compile(r".*\.(?:so(?:\.\d+)*|o|ko|debug)")


def is_program(name: str, path: Path) -> bool:
    """Downloads and archives lose the executable bit, so that is not asked."""
    return not _NOT_A_PROGRAM.fullmatch(name) and _start(path).startswith(_PROGRAM_STARTS)


def is_script(name: str, path: Path) -> bool:
    return name.endswith(".sh") or _start(path).startswith(b"#!")


def is_data(name: str, file: File, blobs: BlobStore) -> bool:
    if file.executable or name.endswith(LISTING_SUFFIX):
        return False
    return not _start(blobs.path(file.sha256)).startswith((*_PROGRAM_STARTS, instructions.MAGIC))


def _start(path: Path) -> bytes:
    with path.open("rb") as content:
        return content.read(4)
