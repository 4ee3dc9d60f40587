"""A commit's files on disk, as `git checkout` writes them. What the last commit left is used again."""

import json
import re
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from testrack.builder.folder import erase
from testrack.builder.git.calls import Git, GitError, redacted
from testrack.builder.git.clones import Clone
from testrack.core.errors import InputError, ToolError
from testrack.core.files import write_whole
from testrack.core.harnesses.file_kinds import LFS_POINTER, kind_by_start

_PLAIN_INDEX = (
    "core.ignoreStat=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "index.sparse=false",
)
_CONVERTING = re.compile(r"core\.(autocrlf|eol|symlinks)|lfs\.extension\..*")
_DRIVER = re.compile(r"filter\.(.+)\.(clean|smudge|process)")
_FULL_LFS = (
    "filter.lfs.process=git-lfs filter-process",
    "filter.lfs.required=true",
    "lfs.skipdownloaderrors=false",
)
_ALL_PATHS = ("lfs.fetchinclude=", "lfs.fetchexclude=")
_LFS_SETTINGS_FILE = ".lfsconfig"
_ERROR_CHARS = 1000


def lay_out(
    clone: Clone, commit: str, wants: Callable[[str], bool], *, runs_filters: bool
) -> tuple[dict[str, Path], dict[str, str]]:
    """Gives the wanted files, and the commits of the submodules by path. No other file is fetched.

    A filter is a program, and a commit chooses which one runs. Without `runs_filters`, only git-lfs may.
    """
    try:
        return _Layout(clone, runs_filters=runs_filters).of(commit, wants)
    except GitError as error:
        reason = str(error)[:_ERROR_CHARS]
        raise ToolError(f"cannot check out {commit[:12]} of {redacted(clone.url)}: {reason}") from error


class _Layout:
    def __init__(self, clone: Clone, *, runs_filters: bool) -> None:
        self._clone, self._tree, self._runs_filters = clone, clone.git.folder, runs_filters
        settings = clone.git.settings()
        self._converting = [f"{key}={value}" for key, value in settings.items() if _CONVERTING.fullmatch(key)]
        steps = [
            found.groups() for key, value in settings.items() if value and (found := _DRIVER.fullmatch(key))
        ]
        self._smudging = {driver for driver, step in steps if step != "clean"}
        overrides = []
        for driver, step in steps:
            if not runs_filters and driver != "lfs":
                overrides += [f"filter.{driver}.{step}=", f"filter.{driver}.required=false"]
        self._git = clone.git.configured(*_PLAIN_INDEX, *overrides)

    def of(self, commit: str, wants: Callable[[str], bool]) -> tuple[dict[str, Path], dict[str, str]]:
        memory = self._clone.folder / "laid_out"
        before = self._take_over(memory)
        self._git("read-tree", "--reset", commit)
        names, submodules = self._git.index()
        attributes = self._attributes(name for name in names if wants(name) or name == _LFS_SETTINGS_FILE)
        plain, filtered, from_lfs = self._by_filter(attributes)
        # git rewrites a file when its blob changes, but not when the way to convert it does.
        now = {name: before[name] for name in names if name in before}
        now |= {name: repr((self._converting, found)) for name, found in attributes.items()}
        stale = {*filtered, *(name for name in from_lfs if _is_pointer(self._tree / name))}
        for name, how in before.items():
            if name in stale or how != now.get(name):
                erase(self._tree / name)
        everything = [*names, *submodules]
        self._write(self._git, commit, plain, everything)  # First, since a filter can be one of these files.
        # git keeps the unfiltered bytes when a filter fails, unless it is required.
        drivers = self._smudging & {attributes[name]["filter"] for name in filtered}
        strict = self._git.configured(*(f"filter.{driver}.required=true" for driver in drivers))
        self._write(strict.configured("lfs.skipdownloaderrors=true"), commit, filtered, everything)
        if from_lfs:
            self._write_from_lfs(commit, from_lfs, everything)
        write_whole(memory, json.dumps(now))
        return {name: self._tree / name for name in attributes if wants(name)}, submodules

    def _take_over(self, memory: Path) -> dict[str, str]:
        """How each file in the tree was converted. After an unfinished layout, the tree is emptied."""
        try:
            before: dict[str, str] = json.loads(memory.read_bytes())
        except (FileNotFoundError, ValueError):
            before = {}
            for path in (*self._tree.iterdir(), self._clone.folder / "index"):
                erase(path)
        memory.unlink(missing_ok=True)
        return before

    def _attributes(self, names: Iterable[str]) -> dict[str, dict[str, str]]:
        attributes: dict[str, dict[str, str]] = {name: {} for name in names}
        words = iter(self._git.entries("check-attr", "--cached", "--all", "--stdin", feed=attributes))
        for name, attribute, value in zip(words, words, words, strict=True):
            attributes[name][attribute] = value
        return attributes

    def _by_filter(self, attributes: dict[str, dict[str, str]]) -> tuple[list[str], list[str], list[str]]:
        """The files that need no filter, that get the owner's as it is set up, and that LFS must supply."""
        plain, filtered, from_lfs = list[str](), list[str](), list[str]()
        desk = self._clone.desk
        for name, found in attributes.items():
            driver = found.get("filter")
            if driver == "lfs":
                is_unused = desk and _is_pointer(desk / name)
                (filtered if is_unused else from_lfs).append(name)
            elif driver not in self._smudging:
                plain.append(name)
            elif self._runs_filters:
                filtered.append(name)
            else:
                raise InputError(
                    f'{name} needs the git filter "{driver}"; '
                    "for a URL, and on a farm's builder, no filter runs but git-lfs"
                )
        return plain, filtered, from_lfs

    def _write_from_lfs(self, commit: str, names: list[str], everything: list[str]) -> None:
        """However LFS is set up: a work tree can have its files from `git lfs pull` alone."""
        if not shutil.which("git-lfs"):
            raise ToolError(f"{names[0]} of {redacted(self._clone.url)} is kept in git LFS; install git-lfs")
        settings = (*_FULL_LFS, *(_ALL_PATHS if self._clone.desk else ()))
        git = self._git.configured(*settings, GIT_LFS_SKIP_SMUDGE="0", GIT_LFS_SKIP_DOWNLOAD_ERRORS="0")
        self._write(git, commit, names, everything)

    @staticmethod
    def _write(git: Git, commit: str, names: list[str], everything: list[str]) -> None:
        """By `read-tree`, since it fetches all that a partial clone or LFS lacks in one request."""
        if names:
            git("update-index", "--skip-worktree", "-z", "--stdin", feed=everything)
            git("update-index", "--no-skip-worktree", "-z", "--stdin", feed=names)
            git("read-tree", "--reset", "-u", commit)


def _is_pointer(path: Path) -> bool:
    if not path.is_file() or path.is_symlink():
        return False
    with path.open("rb") as file:
        return kind_by_start(file.read(100)) == LFS_POINTER
