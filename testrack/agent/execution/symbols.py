"""Function names and source lines for a backtrace, from the bundle's unstripped binaries."""

import posixpath
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import NoteSection, SymbolTableSection

from testrack.agent.execution.runner import Target
from testrack.core.harnesses.backtraces import Frame
from testrack.core.processes import tethered

SYMBOLIZER_TIMEOUT_S = 30
_SYMBOLIZERS = {"llvm-symbolizer": ("--output-style=GNU", "--no-inlines"), "addr2line": ()}


@dataclass(frozen=True)
class _Binary:
    path: Path
    build_id: str | None
    has_lines: bool


def symbolize(target: Target, frames: Sequence[Frame]) -> list[str]:
    """`function at file:line` for each frame that lies in a binary of the bundle, in order."""
    places: dict[Frame, str] = {}
    for path in {frame.binary for frame in frames}:
        if binary := _unstripped(target, path):
            own = [frame for frame in frames if frame.binary == path]
            places.update(zip(own, _look_up(binary.path, own), strict=False))
    return [places[frame] for frame in frames if not places.get(frame, "??").startswith("??")]


def _unstripped(target: Target, device_path: str) -> _Binary | None:
    files = target.bundle.files
    name = posixpath.relpath(posixpath.join(target.folder, device_path), target.folder)
    pushed = _read(target, name) if name in files else None
    if not pushed or pushed.has_lines or not pushed.build_id:
        return pushed
    # Reading a file may mean downloading it, and a model can be gigabytes.
    stem = posixpath.basename(name).partition(".")[0]
    namesakes = [other for other in files if stem in other]
    binaries = [other for other, file in files.items() if file.executable or other.endswith(".debug")]
    for other in dict.fromkeys([*namesakes, *binaries]):
        twin = _read(target, other)
        if twin and twin.has_lines and twin.build_id == pushed.build_id:
            return twin
    return pushed


def _read(target: Target, name: str) -> _Binary | None:
    digest = target.bundle.files[name].sha256
    target.blobs.fetch([digest])
    return _binary(target.blobs.path(digest))


@lru_cache(maxsize=256)
def _binary(path: Path) -> _Binary | None:
    with path.open("rb") as stream, suppress(ELFError):
        elf = ELFFile(stream)
        section = elf.get_section_by_name(".note.gnu.build-id")
        notes = section.iter_notes() if isinstance(section, NoteSection) else ()
        build_id = next((str(note["n_desc"]) for note in notes), None)
        return _Binary(path, build_id, elf.has_section(".debug_line"))
    return None


def _address(path: Path, frame: Frame) -> int:
    if not frame.symbol:
        return frame.offset
    with path.open("rb") as stream:
        table = ELFFile(stream).get_section_by_name(".dynsym")
        symbols = table.get_symbol_by_name(frame.symbol) if isinstance(table, SymbolTableSection) else None
        return int(symbols[0]["st_value"]) + frame.offset if symbols else 0


def _look_up(path: Path, frames: Sequence[Frame]) -> list[str]:
    """Nothing where no symbolizer is installed, or it hangs: the raw frames are in the log."""
    for name, options in _SYMBOLIZERS.items():
        if tool := shutil.which(name):
            addresses = [hex(max(0, _address(path, frame))) for frame in frames]
            argv = [tool, *options, "-f", "-C", "-e", str(path), *addresses]
            # An empty environment keeps it from asking a debuginfod server.
            with (
                tethered(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env={}) as process,
                suppress(subprocess.TimeoutExpired),
            ):
                output, _ = process.communicate(timeout=SYMBOLIZER_TIMEOUT_S)
                lines = output.decode(errors="replace").splitlines()
                return [_place(*pair) for pair in zip(lines[::2], lines[1::2], strict=False)]
    return []


def _place(function: str, source: str) -> str:
    return function if source.startswith("??") else f"{function} at {source.partition(' (discr')[0]}"
