"""Asking CMake about presets, in a scratch copy of the preset files and without configuring anything."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from testrack.builder.folder import Folder
from testrack.builder.shell import Shell
from testrack.core.log import CappedLog, opening
from testrack.core.processes import scratch_folder
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.parts import Tree

_OWN_FOLDER = ".probe"
# An initial-cache script runs once the preset is applied, and -N stops CMake right after it.
_SCRIPT = b"""
get_cmake_property(names CACHE_VARIABLES)
list(REMOVE_ITEM names CMAKE_COMMAND CMAKE_CPACK_COMMAND CMAKE_CTEST_COMMAND CMAKE_ROOT)
foreach(name IN LISTS names)
  string(HEX "${name}=$CACHE{${name}}" hex)
  message("told variable ${hex}")
endforeach()
execute_process(COMMAND /usr/bin/env -0 OUTPUT_FILE "${CMAKE_CURRENT_LIST_DIR}/environment")
file(READ "${CMAKE_CURRENT_LIST_DIR}/environment" hex HEX)
message("told environment ${hex}")
string(HEX "${CMAKE_BINARY_DIR}" hex)
message("told folder ${hex}")
"""
_TOLD = re.compile(rb"^told (\w+) ([0-9a-f]*)$", re.MULTILINE)


@dataclass(frozen=True)
class ResolvedPreset:
    variables: dict[str, str]
    environment: dict[str, str]
    """What differs from the environment that CMake has without the preset."""


class Probe:
    """Paths go in and come out as they will be in the build's folder, `real_work`."""

    def __init__(
        self,
        shell: Shell,
        cmake: Path,
        root: Path,
        real_work: Path,
        directory: str,
        files: Mapping[str, bytes],
    ) -> None:
        self.root, self.real_work, self.files = root, real_work, files
        self.complaint = ""
        """What CMake printed last."""
        self._work = root.parent
        self._own = self._work / _OWN_FOLDER
        self._directory = root / directory
        self._cmake = self._inward(str(cmake))
        env = {name: self._inward(value) for name, value in shell.env.items()}
        self._shell = replace(shell, env=env, writable=self._work)

    def ask(self, preset: str, *options: str) -> ResolvedPreset | None:
        """None if CMake refuses the configure preset."""
        # With the preset's own folder, CMake would add what a cache there holds.
        if not (told := self._tell(f"--preset={preset}", "-B", str(self._own), *options)):
            return None
        plain = self._tell("-B", str(self._own)).get("environment", [])
        return ResolvedPreset(_pairs(told["variable"]), _pairs(set(told["environment"]).difference(plain)))

    def binary_dir(self, preset: str) -> Path | None:
        folders = [Path(folder) for folder in self._tell(f"--preset={preset}").get("folder", [])]
        return next((folder for folder in folders if folder != self.real_work / _OWN_FOLDER), None)

    def offers_build_preset(self, name: str) -> bool:
        listing = self._run(["--build", "--list-presets"], self._directory)
        return any(line.startswith(f'  "{name}"'.encode()) for line in listing.splitlines())

    def _tell(self, *options: str) -> dict[str, list[str]]:
        """What the script told, by kind; nothing if it did not run."""
        script = str(self._own / "tell.cmake")
        output = self._run(["-S", str(self._directory), *options, "-N", "-C", script], self._own)
        lines = sorted(opening(output).splitlines(), key=lambda line: not line.startswith("CMake Error"))
        self.complaint = "\n".join(filter(None, lines)).replace(f"{self._work}/", "")
        told: dict[str, list[str]] = {"variable": []}
        for kind, text in _TOLD.findall(output):
            words = os.fsdecode(bytes.fromhex(text.decode())).replace(str(self._work), str(self.real_work))
            told.setdefault(kind.decode(), []).extend(filter(None, words.split("\0")))
        return told if "folder" in told else {}

    def _run(self, arguments: list[str], cwd: Path) -> bytes:
        output = CappedLog()
        self._shell.run([self._cmake, *arguments], cwd, output.write)
        return output.value()

    def _inward(self, text: str) -> str:
        return text.replace(str(self.real_work), str(self._work))


@contextmanager
def scratch_copy(source: Tree, name: str, blobs: BlobStore, shell: Shell) -> Iterator[Path]:
    """The root of a copy of `source` that a Probe can use."""
    with scratch_folder() as scratch:
        root = scratch.resolve() / "work" / name
        root.mkdir(parents=True)
        Folder(root).sync(source, {}, blobs, shell.deadline)
        Folder(root.parent).write(f"{_OWN_FOLDER}/tell.cmake", _SCRIPT)
        yield root


def _pairs(entries: Iterable[str]) -> dict[str, str]:
    return {name: value for name, _, value in (entry.partition("=") for entry in entries)}
