"""Following the symbolic links of a stored tree. A commit keeps them, and a device gets real files."""

import posixpath
from collections.abc import Iterable, Iterator

from testrack.core.paths import folders_of, is_glob, matches_glob, parents
from testrack.core.storage.bundle import Bundle, File
from testrack.core.storage.parts import Tree

_MOST_HOPS = 40
_MOST_LINKED_FOLDERS = 3
"""One inside another. Folders that link to each other would have no end."""


def real_files(tree: Bundle | Tree, paths: Iterable[str]) -> dict[str, File]:
    """The files at or under `paths`, which can be globs. A link that leaves the tree leads to none."""
    if not tree.links:
        return tree.under(paths).files
    paths = [match for path in paths for match in _matches(tree, path)]
    return {name: file for path in paths for name, file in _visit(tree, path, _MOST_LINKED_FOLDERS)}


def _matches(tree: Bundle | Tree, path: str) -> list[str]:
    names = {*tree.files, *tree.links} if is_glob(path) else ()
    return [path, *sorted(name for name in {*names, *folders_of(names)} if matches_glob(name, path))]


def _visit(tree: Bundle | Tree, path: str, depth: int) -> Iterator[tuple[str, File]]:
    real = _resolved(tree, path)
    if real in tree.files:
        yield path, tree.files[real]
    elif depth >= 0:
        source, target = (("" if folder == "." else f"{folder}/") for folder in (real, path))
        for name, file in tree.under([real]).files.items():
            yield target + name.removeprefix(source), file
        for link in tree.links:
            if link.startswith(source):
                yield from _visit(tree, target + link.removeprefix(source), depth - 1)


def _resolved(tree: Bundle | Tree, path: str) -> str:
    for _ in range(_MOST_HOPS):
        link = next((name for name in (*parents(path), path) if name in tree.links), None)
        if link is None:
            break
        rest = path.removeprefix(link).lstrip("/")
        path = posixpath.normpath(posixpath.join(posixpath.dirname(link), tree.links[link], rest))
    return path
