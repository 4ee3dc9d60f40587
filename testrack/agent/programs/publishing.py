"""Taking fetched files into the cache, so that no command ever finds a half of something."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from testrack.agent.programs import drivers, folders, linking, locate, obstacles, validation
from testrack.agent.programs.catalog import PROGRAMS, VALIDATION
from testrack.agent.programs.downloading import Downloads, Say
from testrack.core.errors import ToolError
from testrack.core.files import write_whole
from testrack.core.processes import tethered

PREFIX_MANIFESTS = "share/vulkan/icd.d"

_TURN_TIMEOUT_S = 3600
_FINDING_THE_CACHE = """#!/bin/sh
launcher=$0
[ ! -L "$0" ] || launcher=$(command -p readlink -f "$0")
cache=${launcher%/bin/*}
"""


@contextmanager
def turn(say: Say) -> Iterator[Downloads]:
    """The sole right to change the cache, and an empty folder in it."""
    cache = folders.cache()
    lock, work = FileLock(cache / "lock"), cache / "downloads"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            say(f"Waiting for another command that is filling {cache}")
            held = lock.acquire(timeout=_TURN_TIMEOUT_S)
        with held:
            shutil.rmtree(work, ignore_errors=True)
            work.mkdir()
            with tethered(["/bin/sh", "-c", ":"], scratch=work):
                yield Downloads(work, say)
    except Timeout:
        raise ToolError(f"Another command has held {lock.lock_file} for an hour; end it.") from None
    except OSError as error:
        remedy = "Make room there, or set XDG_CACHE_HOME to a folder of your own"
        raise ToolError(f"Cannot write to {cache} ({error}). {remedy}.") from None


def merge_into_root(tree: Path) -> None:
    """File by file, each in one step, since other commands may be starting programs from there."""
    for path in sorted(tree.rglob("*")):
        target = folders.root() / path.relative_to(tree)
        if (path.is_symlink() or not path.is_dir()) and not target.is_dir():
            target.parent.resolve().mkdir(parents=True, exist_ok=True)
            path.replace(target)


def from_root(name: str) -> None:
    """Offer what is in the root. Raises ToolError if it cannot be loaded on this host."""
    shutil.rmtree(folders.prefixes() / name, ignore_errors=True)
    places = [f"usr/{validation.MANIFESTS}"] if name == VALIDATION else drivers.MANIFEST_FOLDERS
    _publish(name, [folders.root() / place for place in places], folders.root_libraries())


def from_prefix(name: str, prefix: Path) -> None:
    """Move `prefix` into the cache, and offer what is in it. Raises as `from_root` does."""
    if name == "vulkaninfo":
        (prefix / folders.loader().name).mkdir()
        shutil.copy(prefix / "lib" / linking.LOADER, prefix / folders.loader().name)
    place = folders.prefixes() / name
    shutil.rmtree(place, ignore_errors=True)
    place.parent.mkdir(exist_ok=True)
    prefix.rename(place)
    manifests = validation.MANIFESTS if name == VALIDATION else PREFIX_MANIFESTS
    _publish(name, [place / manifests], [place / "lib"])


def write_launcher(name: str, binary: Path) -> None:
    script = f'exec "$cache/{binary.relative_to(folders.cache())}" "$@"'
    if binary.is_relative_to(folders.root()):
        libraries = os.pathsep.join(f"$cache/root/{folder}" for folder in folders.ROOT_LIBRARIES)
        script = f'LD_LIBRARY_PATH="{libraries}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}" {script}'
    write_whole(folders.launcher(name), f"{_FINDING_THE_CACHE}{script}\n", 0o755)


def _publish(name: str, manifests: list[Path], libraries: list[Path]) -> None:
    if name in PROGRAMS:
        if not (binary := locate.fetched_binary(name)):
            raise ToolError(f"it is not in its package, or {folders.cache()} is mounted noexec")
        require_loadable(binary)
        write_launcher(name, binary)
    elif name == VALIDATION:
        if not (layer := validation.read(manifests[0], libraries)):
            raise ToolError("it is not in its package")
        require_loadable(layer.library)
        relative = Path("..", layer.library.relative_to(folders.cache().resolve()))
        write_whole(folders.layers() / validation.MANIFEST, layer.manifest(relative), 0o644)
    else:
        if not (driver := drivers.read_all(manifests, libraries).get(name)):
            raise ToolError("it is not in its package")
        require_loadable(driver.library)
        relative = Path("..", driver.library.relative_to(folders.cache().resolve()))
        manifest = replace(driver, library=relative).manifest()
        write_whole(folders.manifests() / f"{name}_icd.json", manifest, 0o644)
    obstacles.forget(name)


def require_loadable(file: Path, *libraries: Path) -> None:
    if lacking := linking.lacking(file, [*libraries, *folders.root_libraries()]):
        raise ToolError(f"this build needs {', '.join(lacking)}, which this host lacks")
