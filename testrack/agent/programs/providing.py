"""Getting what the host lacks. Nothing outside the cache changes, and no service starts."""

import os
import shutil
from collections.abc import Iterable, Sequence

from testrack.agent.programs import (
    apt,
    conda,
    drivers,
    folders,
    linking,
    locate,
    obstacles,
    publishing,
    validation,
)
from testrack.agent.programs.catalog import CATALOG, DRIVERS, FOR_EVERY_RUN, PROGRAMS, VALIDATION
from testrack.agent.programs.downloading import Downloads, Say
from testrack.core.errors import ToolError


def missing(*names: str) -> list[str]:
    """Those that are neither on the system nor in the cache. A hardware driver cannot be provided."""
    known = [name for name in dict.fromkeys(names) if name in CATALOG]
    return [name for name in known if not _is_there(name)]


def _is_there(name: str) -> bool:
    if name == VALIDATION:
        return validation.find() is not None
    return bool(locate.find(name) if name in PROGRAMS else drivers.find(name))


def provide(*names: str, say: Say) -> None:
    """Fetch those that are missing, or raise ToolError. If one is known to be out of reach, fetch none."""
    if not _within_reach(names):
        return
    with publishing.turn(say) as downloads:
        lacking = _within_reach(names)  # Another command may have been at work.
        _fetch(lacking, downloads, skip_debian=list(filter(obstacles.failed_lately, lacking)))
    if lacking := missing(*names):
        raise ToolError(obstacles.explain(lacking))


def set_up(say: Say) -> None:
    """Try for all that is missing or broken, whatever happened before."""
    if not (list(filter(obstacles.has_source, wanting())) or _stale_launchers()):
        return
    with publishing.turn(say) as downloads:
        for name in _stale_launchers():
            if binary := locate.fetched_binary(name):
                publishing.write_launcher(name, binary)
            else:
                folders.launcher(name).unlink()
        _fetch(list(filter(obstacles.has_source, wanting())), downloads)
        shutil.rmtree(folders.indexes(), ignore_errors=True)


def conclude(say: Say) -> None:
    """Say what is still wanting. Raise if no run is possible."""
    lacking = wanting()
    if set(lacking) & set(FOR_EVERY_RUN) or set(lacking) >= DRIVERS.keys():
        raise ToolError(obstacles.explain(lacking))
    if lacking:
        say(f"Testrack is ready to run, though {obstacles.explain(lacking)}")


def wanting() -> list[str]:
    """What is missing or broken."""
    lacking = missing(*CATALOG)
    return [name for name in CATALOG if name in lacking or fault(name)]


def fault(name: str) -> str | None:
    """What keeps something that is there from starting.

    A fetched program relies on libraries of the system, which may be removed since nothing else needs them.
    """
    if name in DRIVERS:
        file = drivers.driver(name).library
        if not file.is_relative_to(folders.cache().resolve()):
            return None  # Ours would not be used in its place.
    elif name == VALIDATION:
        layer = validation.find()
        assert layer
        file = layer.library
    elif name in _stale_launchers():
        return f"{folders.launcher(name)} starts a program that is no longer there"
    else:
        file = locate.binary(name)
    libraries = locate.library_folders()
    lacking = linking.lacking(file, libraries)
    if name == "vulkaninfo" and not linking.find(linking.LOADER, libraries):
        lacking.append(linking.LOADER)
    return f"{file} lacks {', '.join(lacking)}" if lacking else None


def with_its_adb(names: Iterable[str]) -> list[str]:
    """A new adbd comes after a new adb, as Debian 12's own is too old to connect to a unix socket."""
    wanted = set(names)
    return [name for name in CATALOG if name in wanted or (name == "adb" and "adbd" in wanted)]


def _stale_launchers() -> list[str]:
    """Those whose program is gone. Release 0.1.0 wrote the cache's path into them, which may have changed."""

    def is_stale(name: str) -> bool:
        script, binary = folders.launcher(name).read_text(errors="replace"), locate.fetched_binary(name)
        return not (binary and ("$cache" in script or str(binary) in script))

    return [name for name in PROGRAMS if os.access(folders.launcher(name), os.R_OK) and is_stale(name)]


def _within_reach(names: Sequence[str]) -> list[str]:
    """Those that are missing. No run goes on without what conda-forge has, so that is always tried again."""
    lacking = missing(*names)
    debians = [name for name in lacking if not CATALOG[name].conda]
    if hopeless := [name for name in debians if not obstacles.is_debian() or obstacles.failed_lately(name)]:
        raise ToolError(obstacles.explain(hopeless))
    return lacking


def _fetch(names: Sequence[str], downloads: Downloads, skip_debian: Sequence[str] = ()) -> None:
    """From Debian where that can be done, and else from conda-forge. Failures are remembered."""
    asked = with_its_adb(name for name in names if name not in skip_debian) if obstacles.is_debian() else []
    failures = _from_debian(asked, downloads) if asked else {}
    for name in names:
        causes = [failures[name]] if name in failures else []
        if CATALOG[name].conda and (causes or name not in asked):
            try:
                publishing.from_prefix(name, conda.unpack(name, downloads))
                continue
            except ToolError as error:
                causes.append(str(error))
        if causes:
            obstacles.remember(name, ", and ".join(causes))


def _from_debian(names: Sequence[str], downloads: Downloads) -> dict[str, str]:
    tree = downloads.folder / "root"
    try:
        failures = apt.unpack(names, tree, downloads)
    except ToolError as error:
        return dict.fromkeys(names, str(error))
    publishing.merge_into_root(tree)
    for name in names:
        try:
            if name not in failures:
                publishing.from_root(name)
        except ToolError as error:
            failures[name] = str(error)
    return failures
