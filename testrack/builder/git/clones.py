"""A repository's commits: in Testrack's own copy of it, or in place if it is on this host."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from testrack.builder.deadline import Deadline
from testrack.builder.git.calls import Git, GitError, redacted
from testrack.builder.storing import name_for
from testrack.core.errors import InputError, ToolError

_SETTINGS = ("core.fsmonitor=false", "core.hooksPath=/dev/null", "submodule.recurse=false")
_COPY_SETTINGS = (
    "core.autocrlf=false",
    "gc.auto=6700",  # git's default.
    "gc.autoDetach=false",
    "maintenance.auto=true",
    "fetch.unpackLimit=1",  # A pack arrives whole, so a commit that is present has all its files.
)
_PROTOCOLS = "http:https:ssh:git"
_REMOTE = re.compile(r"(https?|ssh|git)://[^-]|[^-/:][^/:]*:(?!:|//)")
_HELPER = re.compile(r"-|[^/]*(::|://)")
_HASH = re.compile(r"[0-9a-f]{40}", re.IGNORECASE)
_FETCHED = "refs/testrack/fetched"


def local_path(url: str) -> Path | None:
    """The folder that `url` names, or None for a repository on another host."""
    if "\0" not in url:
        if url.startswith("file://"):
            return Path(unquote(url.removeprefix("file://")))
        if _REMOTE.match(url):
            return None
        if not _HELPER.match(url):
            return Path(url).expanduser().absolute()
    raise InputError(f"{redacted(url)!r} is not a git URL; use https, http, ssh, git or a folder")


class Clone:
    """A `local` repository is used in place, so that its settings, keys and stores apply as for its owner.

    `git` then has its own index and work tree, and can add only objects to the repository.
    """

    def __init__(self, url: str, local: Path | None, folder: Path, deadline: Deadline) -> None:
        self.url, self.local, self.folder = url, local, folder
        self._fetched = False
        origin = local and self._open_local(local, deadline)
        tree = folder / "tree"
        tree.mkdir(parents=True, exist_ok=True)
        for pattern in ("index.lock", "git/*.lock", "git/refs/**/*.lock"):
            for left_by_a_kill in folder.glob(pattern):
                left_by_a_kill.unlink()
        git_dir = origin("rev-parse", "--absolute-git-dir") if origin else folder / "git"
        git = Git(tree, deadline, (f"--git-dir={git_dir}", f"--work-tree={tree}"))
        self.git = git.configured(*_SETTINGS, GIT_INDEX_FILE=str(folder / "index"))
        if not origin:
            Git(folder, deadline)("init", "--quiet", "--bare", "--template=", "git")
            path = local_path(url)
            remote, protocols = (path.as_uri(), "file") if path else (url, _PROTOCOLS)
            settings = (*_COPY_SETTINGS, f"remote.origin.url={remote}")
            self.git = self.git.configured(*settings, GIT_ALLOW_PROTOCOL=protocols)
        self.history = origin or self.git
        """Answers questions about commits."""

    @cached_property
    def desk(self) -> Path | None:
        """The owner's work tree."""
        has_tree = self.local and self.history("rev-parse", "--is-inside-work-tree") == "true"
        return self.local if has_tree else None

    @staticmethod
    def _open_local(path: Path, deadline: Deadline) -> Git:
        git = Git(path, deadline)
        if not path.is_dir() or git("rev-parse", "--show-prefix"):
            raise ToolError(f"there is no git repository at {path}")
        return git

    def resolve(self, ref: str) -> str:
        commit = None
        if "\0" not in ref and not ref.startswith("-"):
            commit = self.history.commit(ref) if self.local else self._resolve_remote(ref)
        if not commit:
            raise InputError(f"{redacted(self.url)} has no branch, tag or commit {ref!r}")
        return commit

    def _resolve_remote(self, ref: str) -> str | None:
        name = re.split(r"[~^]", ref)[0]
        if _HASH.fullmatch(name) and (commit := self.git.commit(ref)):
            return commit
        self._fetch_branches_and_tags()
        if name != "HEAD":
            commit = self.git.commit(ref) or self.git.commit(ref.removeprefix("origin/"))
            if commit:
                return commit
        is_one_ref = self.git.ask("check-ref-format", "--allow-onelevel", name) is not None
        if is_one_ref and self.git.ask("fetch", "--quiet", "origin", f"+{name}:{_FETCHED}") is not None:
            return self.git.commit(_FETCHED + ref.removeprefix(name))
        return None

    def _fetch_branches_and_tags(self) -> None:
        if not self._fetched:
            refs = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
            try:
                self.git("fetch", "--quiet", "--prune", "--no-recurse-submodules", "origin", *refs)
            except GitError as error:
                raise ToolError(f"cannot reach {redacted(self.url)}: {error}") from error
            self._fetched = True

    def is_cut_short(self, *span: str) -> bool:
        """Whether a shallow clone hides the parents of a commit in the span."""
        ends = self.history.folder / self.history("rev-parse", "--git-path", "shallow")
        if not ends.exists():
            return False
        roots = self.history("rev-list", "--max-parents=0", *span, "--").split()
        return not set(roots).isdisjoint(ends.read_text().split())


@contextmanager
def cloned(url: str, cache: Path, deadline: Deadline, *, in_place: bool = True) -> Iterator[Clone]:
    """Without `in_place`, even a local repository is fetched from, and its settings count for nothing."""
    path = local_path(url)
    name = name_for(str(path or redacted(url)), *(["copy"] if path and not in_place else []))
    folder = cache.absolute() / "clones" / name
    with deadline.lock(folder):
        yield Clone(url, path if in_place else None, folder, deadline)
