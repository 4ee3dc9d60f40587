"""A working tree as a bundle, uncommitted changes included."""

import functools
import posixpath
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from testrack.builder.git.calls import Git
from testrack.builder.storing import name_for
from testrack.builder.storing_parts import store_tree
from testrack.builder.tree import entries, expand, real_files
from testrack.core.errors import InputError, ToolError
from testrack.core.home import OUTPUT_MARKER
from testrack.core.paths import folders_of, leaves_root, parents, within
from testrack.core.sources import Snapshot
from testrack.core.storage.blobs import BlobStore


def snapshot(
    root: Path,
    blobs: BlobStore,
    cache: Path,
    *,
    paths: Sequence[str],
    whole: bool,
    exclude: Sequence[str] = (),
) -> Snapshot:
    """Store those of `paths` that exist, as real files, and with `whole` the tree around them.

    `exclude` names the builds' outputs: of what lies there, only files that git tracks are source.
    """
    if not root.is_dir():
        raise InputError(f"the source folder {root} does not exist")
    tree = _Tree(root.resolve(), exclude)
    git = _repository(tree.root, needed=whole)
    tracked, untracked = _listed(git) if git else ([], [])
    found: dict[str, None] = {}  # git's order makes them quick to sort.
    if whole:
        loose = untracked if git else entries(tree.root, skip=tree.is_generated)
        found = dict.fromkeys(
            tree.sources([*tracked, *(name for name in loose if not tree.is_generated(name))])
        )
    named = tree.named(paths)
    # Nothing in a bundle may lie beneath a link, so a link that leads to a named file becomes a copy.
    for link in found.keys() & folders_of(named):
        del found[link]
        named |= tree.named([link])
    found |= dict.fromkeys(named)
    bundle, newest = store_tree(tree.root, found, named, blobs, cache / "hashes" / name_for(str(tree.root)))
    if not git or not (commit := git.commit("HEAD")):
        return Snapshot(bundle=bundle)
    subject, committed_at = git.subject_and_time(commit)
    return Snapshot(
        bundle=bundle,
        commit=commit,
        subject=subject,
        committed_at=committed_at,
        branch=git.branch("HEAD"),
        dirty=any(name in found for name in untracked) or _is_edited(git, newest),
    )


def _is_edited(git: Git, likeliest: str | None) -> bool:
    """If that file is, git need not look at the others."""
    status = ("status", "--porcelain", "-uno", "--")
    return bool((likeliest and git.ask(*status, f":(literal){likeliest}")) or git(*status, "."))


class _Tree:
    """Tells source from what builds and runs have left beside it."""

    def __init__(self, root: Path, outputs: Sequence[str]) -> None:
        self.root = root
        self._outputs = {posixpath.normpath(path) for path in outputs} - {"."}
        self._holds = functools.cache(lambda folder, file: posixpath.lexists(root / folder / file))

    def is_generated(self, name: str) -> bool:
        """A CMake build folder counts, because its cache works only at the path where it was made."""
        markers = (OUTPUT_MARKER, "CMakeCache.txt")
        marked = any(self._holds(folder, marker) for folder in parents(name) for marker in markers)
        return marked or within(name, self._outputs)

    def sources(self, names: list[str]) -> list[str]:
        places = ((folder, f"{self.root}/{folder}") for folder in folders_of(names))
        hidden = tuple(
            f"{folder}/"
            for folder, place in places
            if posixpath.islink(place) or posixpath.lexists(f"{place}/{OUTPUT_MARKER}")
        )
        return [name for name in names if not name.startswith(hidden)] if hidden else names

    def named(self, paths: Sequence[str]) -> dict[str, Path]:
        def skip(name: str) -> bool:
            return within(name, self._outputs) or self._holds(name, OUTPUT_MARKER)

        files: dict[str, Path] = {}
        for path in map(posixpath.normpath, paths):
            if leaves_root(path):
                raise InputError(f"{path} is outside the source folder {self.root}")
            for name in expand(self.root, path):
                if not within(name, self._outputs):
                    files |= real_files(self.root, name, skip)
        return files


def _repository(root: Path, *, needed: bool) -> Git | None:
    """None outside git, and in a folder that the checkout around it ignores."""
    if not any((folder / ".git").exists() for folder in (root, *root.parents)):
        return None
    git = Git.for_user(root)
    try:
        is_top = not git("rev-parse", "--show-prefix")
    except ToolError:
        if needed:
            raise
        return None
    return git if is_top or git.ask("check-ignore", "--quiet", ".") is None else None


def _listed(git: Git) -> tuple[list[str], list[str]]:
    """The tracked files, and the untracked ones that are not ignored, down through submodules."""
    with ThreadPoolExecutor() as pool:
        search = pool.submit(git.entries, "ls-files", "--others", "--exclude-standard")
        (tracked, submodules), others = git.index(), search.result()
    untracked = [name for name in others if not name.endswith("/")]
    nested_checkouts = {name.removesuffix("/") for name in others if name.endswith("/")}
    for folder in submodules.keys() | nested_checkouts:
        if (git.folder / folder / ".git").exists():
            inner_tracked, inner_untracked = _listed(replace(git, folder=git.folder / folder))
            outer = tracked if folder in submodules else untracked
            outer.extend(f"{folder}/{name}" for name in inner_tracked)
            untracked.extend(f"{folder}/{name}" for name in inner_untracked)
    return tracked, untracked
