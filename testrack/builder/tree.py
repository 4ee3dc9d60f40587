"""Finding files in a folder, with an eye on its symbolic links."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from testrack.core.errors import InputError
from testrack.core.paths import is_glob

Skip = Callable[[str], bool]


def _children(folder: Path, name: str, skip: Skip) -> list[tuple[str, Path]]:
    prefix = "" if name == "." else f"{name}/"
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot read the folder {name}: {error.strerror}") from error
    children = ((prefix + path.name, path) for path in paths if path.name != ".git")
    return [(child, path) for child, path in children if not skip(child)]


def entries(root: Path, name: str = ".", skip: Skip = lambda _: False) -> Iterator[str]:
    """All at or under `name` but the folders themselves. Links are not followed."""
    path = root / name
    if path.is_dir() and not path.is_symlink():
        for child, _ in _children(path, name, skip):
            yield from entries(root, child, skip)
    elif os.path.lexists(path):
        yield name


def expand(root: Path, name: str) -> list[str]:
    """What a glob matches, and the name itself, since a file's own name can look like a glob."""
    if not is_glob(name):
        return [name]
    try:
        matches = sorted(str(path.relative_to(root)) for path in root.glob(name))
    except ValueError as error:
        raise InputError(f"{name} is not a glob: {error}") from None
    return [name, *matches]


def real_files(
    root: Path, name: str, skip: Skip = lambda _: False, allows: Callable[[Path], bool] = lambda _: False
) -> dict[str, Path]:
    """The regular files at or under `name`. `root` is real, and links leave it only as `allows` says."""

    def visit(name: str, path: Path, above: tuple[Path, ...]) -> Iterator[tuple[str, Path]]:
        real = Path(os.path.realpath(path))
        if not (real.is_relative_to(root) or allows(real)):
            raise InputError(f"{name} leads outside the source folder, to {real}; name that in `inputs`")
        if real in above:
            raise InputError(f"{name} is a symbolic link to a folder that holds it")
        if real.is_dir():
            for child, child_path in _children(real, name, skip):
                yield from visit(child, child_path, (*above, real))
        elif real.is_file():
            yield name, real

    return dict(visit(name, root / name, ()))
