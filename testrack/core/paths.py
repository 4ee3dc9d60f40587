"""Questions about relative paths with `/`, as bundles have them. Nothing here looks at a disk."""

import fnmatch
import posixpath
from collections.abc import Iterable


def within(name: str, paths: Iterable[str]) -> bool:
    """Whether `name` is, or is inside, any of `paths`."""
    return any(path == "." or f"{name}/".startswith(f"{path}/") for path in paths)


def leaves_root(name: str) -> bool:
    """Whether `name` is absolute, or climbs out of the folder that it starts in."""
    return posixpath.normpath(name).partition("/")[0] in ("", "..")


def parents(name: str) -> list[str]:
    """The folders that lead to `name`, outermost first."""
    return [name[:end] for end, letter in enumerate(name) if letter == "/"]


def folders_of(names: Iterable[str]) -> set[str]:
    """The folders that lead to any of `names`."""
    folders: set[str] = set()
    for folder in {name.rpartition("/")[0] for name in names}:
        while folder and folder not in folders:
            folders.add(folder)
            folder = folder.rpartition("/")[0]
    return folders


def is_glob(path: str) -> bool:
    return any(special in path for special in "*?[")


def matches_glob(name: str, glob: str) -> bool:
    return fits_glob(name.split("/"), tuple(glob.split("/")))


def fits_glob(parts: list[str], globs: tuple[str, ...]) -> bool:
    """For paths, split at `/`: `**` stands for any number of folders."""
    if not parts or not globs:
        return not parts and not globs
    if globs[0] == "**":
        return len(globs) == 1 or fits_glob(parts, globs[1:]) or fits_glob(parts[1:], globs)
    return fnmatch.fnmatchcase(parts[0], globs[0]) and fits_glob(parts[1:], globs[1:])
