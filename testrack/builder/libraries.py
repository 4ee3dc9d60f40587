"""Finding on this host the shared libraries that programs need, and that no device has of its own."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

from testrack.builder.cmake_cache import read_cache, top_of_build
from testrack.builder.origins import Origins
from testrack.builder.platforms import NDK_VARIABLES
from testrack.core import elf
from testrack.core.libraries import NEARBY_FOLDERS, is_for_android, libraries_of

_SYSTEM_FOLDERS = ("lib", "lib64", "lib/*-linux-*", "usr/lib", "usr/lib64", "usr/lib/*-linux-*")
_IN_AN_NDK = ("sysroot/usr/lib/*", "lib*/clang/*/lib/linux", "lib*/clang/*/lib/linux/*")
_OF_ANY_LINUX = ("libstdc++.so.6", "libgcc_s.so.1")


class LibraryFinder:
    def __init__(self, origins: Origins, env: Mapping[str, str], search: Sequence[str]) -> None:
        """`search` holds the folders of the working directory that suites put on LD_LIBRARY_PATH."""
        self._origins = origins
        own = (str(origins.path_of(folder)) for folder in search if origins.root_of(folder) in origins.roots)
        self._search = [*own, *env.get("LD_LIBRARY_PATH", "").split(":")]
        self._ndks = [Path(env[name]) for name in NDK_VARIABLES if env.get(name)]
        self._read = cache(self._linkage)

    def needed_by(self, program: Path) -> dict[str, Path]:
        """Real paths, by their names in the working directory."""
        real = os.path.realpath(program)

        def read(path: str) -> elf.Linkage | None:
            """The program itself may well lie among the system's."""
            return elf.linkage(program) if path == real else self._read(path)

        found = libraries_of(real, read, self._search, self._guess).found
        return {self._origins.any_name_of(Path(path)): Path(os.path.realpath(path)) for path in found}

    def _linkage(self, path: str) -> elf.Linkage | None:
        real = Path(os.path.realpath(path))
        is_the_systems = Path(os.path.realpath(os.path.dirname(path))) in self._system  # noqa: PTH120
        if is_the_systems or not (os.access(real, os.R_OK) and real.is_file() and self._origins.allows(real)):
            return None
        return elf.linkage(real)

    def _guess(self, name: str, program: str) -> Iterator[str]:
        """A program for Android, or an installed one, has no paths in it. The nearest library will do."""
        linkage = elf.linkage(Path(program))
        assert linkage
        if is_for_android(linkage):
            for pattern in _IN_AN_NDK:
                for ndk in (*ndk_that_built(Path(program)), *self._ndks):
                    yield from (
                        f"{folder}/{name}"
                        for folder in sorted(ndk.glob(f"toolchains/llvm/prebuilt/*/{pattern}"))
                    )
        elif name in _OF_ANY_LINUX or self._is_the_systems(name, linkage.architecture):
            return
        yield from (f"{Path(program).parent}/{folder}/{name}" for folder in NEARBY_FOLDERS)
        yield from sorted(
            self._by_name.get(name, ()), key=lambda path: (-len(os.path.commonpath([path, program])), path)
        )

    def _is_the_systems(self, name: str, architecture: str) -> bool:
        files = (folder / name for folder in self._system)
        return any(file.is_file() and elf.architecture(file) == architecture for file in files)

    @cached_property
    def _system(self) -> set[Path]:
        return {folder.resolve() for pattern in _SYSTEM_FOLDERS for folder in Path("/").glob(pattern)}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for root in self._origins.roots.values():
            for folder, subfolders, files in os.walk(root):
                subfolders[:] = [name for name in subfolders if not name.startswith(".")]
                for name in files:
                    if ".so" in name:
                        found.setdefault(name, []).append(f"{folder}/{name}")
        return found


def ndk_that_built(program: Path) -> list[Path]:
    cache = read_cache(top_of_build(program.parent))
    named = [cache[name] for name in ("CMAKE_ANDROID_NDK", "ANDROID_NDK") if cache.get(name)]
    ndk, is_in_one, _ = cache.get("CMAKE_TOOLCHAIN_FILE", "").partition("/build/cmake/android")
    return [*map(Path, [*named, ndk] if is_in_one else named)]
