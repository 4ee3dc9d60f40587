"""A commit of a repository as a bundle, submodules included."""

import logging
import posixpath
from pathlib import Path

from testrack.builder.deadline import Deadline, OverdueError, Stopped
from testrack.builder.git.calls import GIT_TIMEOUT_S, Git, GitError, redacted
from testrack.builder.git.clones import Clone, cloned, local_path
from testrack.builder.git.layout import lay_out
from testrack.builder.git.submodules import Submodule, submodules_of
from testrack.builder.sandbox import Sandbox
from testrack.builder.storing import store
from testrack.core.errors import InputError, ToolError
from testrack.core.paths import within
from testrack.core.sources import GitSource, Snapshot
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle
from testrack.core.wire.events import CheckedOut

_DEEPEN = "run git fetch --unshallow"


def locate(root: Path) -> tuple[Path, str]:
    """The top of the repository that holds `root`, and the way from there to `root`."""
    try:
        top = Git.for_user(root)("rev-parse", "--show-toplevel")
    except (GitError, FileNotFoundError, NotADirectoryError) as error:
        raise InputError(f"{root} is not in a git checkout, so it has no other commits ({error})") from error
    return Path(top), root.resolve().relative_to(top).as_posix()


def checkout(
    source: GitSource,
    blobs: BlobStore,
    cache: Path,
    stopped: Stopped = lambda: False,
    sandbox: Sandbox | None = None,
) -> CheckedOut:
    """An unknown ref is an InputError, and a repository out of reach a ToolError. The caller publishes.

    git runs outside a builder's `sandbox`, so it then runs no filter but git-lfs, even a local repository's.
    A base is `dirty` if it lacks a submodule that the user does without, and that could not be fetched.
    """
    deadline = Deadline(f"the checkout of {redacted(source.url)}", GIT_TIMEOUT_S, stopped)
    reader = _Reader(posixpath.normpath(source.directory), blobs, cache, deadline, sandbox)
    with cloned(source.url, cache, deadline) as clone:
        commit = clone.resolve(source.ref)
        branch = None
        if source.merge_base_with is not None:
            commit = _merge_base(clone, commit, source.merge_base_with)
        elif clone.local or source.ref != "HEAD":
            branch = clone.history.branch(source.ref)
        history = [] if source.history_since is None else _history(clone, source.history_since, commit)
        subject, committed_at = clone.history.subject_and_time(commit)
        parents = tuple(clone.history("rev-parse", f"{commit}^@").split())
        submodules = reader.read(clone, commit, "")
    is_whole = reader.read_submodules(submodules, spares_unused=source.merge_base_with is not None)
    bundle = reader.bundle()
    if reader.directory != "." and not bundle.files:
        raise InputError(f"{redacted(source.url)} has no folder {source.directory!r} at {commit[:12]}")
    snapshot = Snapshot(
        bundle=blobs.put_bundle(bundle),
        commit=commit,
        parents=parents,
        subject=subject,
        committed_at=committed_at,
        branch=branch,
        dirty=not is_whole,
    )
    return CheckedOut(snapshot=snapshot, history=tuple(history))


def _merge_base(clone: Clone, commit: str, other: str) -> str:
    tip = clone.resolve(other)
    base = clone.history.ask("merge-base", commit, tip)
    if not base:
        remedy = "if the clone is shallow, run git fetch --unshallow"
        raise InputError(f"{commit[:12]} and {other!r} have no common ancestor; {remedy}")
    # git then finds an older ancestor by way of some merged branch, and old failures would excuse new ones.
    if clone.is_cut_short(f"{commit}...{tip}"):
        raise InputError(f"the clone is too shallow to show where {commit[:12]} left {other!r}; {_DEEPEN}")
    return base


def _history(clone: Clone, since: str, commit: str) -> list[str]:
    span = ("--first-parent", f"{clone.resolve(since)}..{commit}")
    if clone.is_cut_short(*span):
        raise InputError(f"the clone is too shallow to show each commit since {since[:12]}; {_DEEPEN}")
    return clone.history("rev-list", "--reverse", *span, "--").split()


class _Reader:
    """Gathers what lies under `directory`, one repository after another."""

    def __init__(
        self, directory: str, blobs: BlobStore, cache: Path, deadline: Deadline, sandbox: Sandbox | None
    ) -> None:
        self.directory = directory
        self._blobs, self._cache, self._deadline, self._sandbox = blobs, cache, deadline, sandbox
        self._parts: list[Bundle] = []

    def read(self, clone: Clone, commit: str, prefix: str) -> list[Submodule]:
        runs_filters = bool(clone.local) and not self._sandbox
        paths, commits = lay_out(
            clone,
            commit,
            lambda name: within(posixpath.dirname(prefix + name), [self.directory]),
            runs_filters=runs_filters,
        )
        paths = {(prefix + name).removeprefix(f"{self.directory}/"): path for name, path in paths.items()}
        self._parts.append(store(paths, self._blobs, clone.folder / "hashes"))
        wanted = {
            path: pinned
            for path, pinned in commits.items()
            if within(prefix + path, [self.directory]) or within(self.directory, [prefix + path])
        }
        return submodules_of(clone, commit, wanted, prefix) if wanted else []

    def read_submodule(self, submodule: Submodule) -> list[Submodule]:
        copy = submodule.copy_with_commit(self._deadline, self._admits)
        url = str(copy or submodule.url)
        if not url:
            raise ToolError(f"it lacks the commit {submodule.commit[:12]}, and .gitmodules gives no URL")
        if (path := local_path(url)) and not self._admits(path):
            raise ToolError(f"{path} is not among this builder's `local_repositories`")
        with cloned(url, self._cache, self._deadline, in_place=bool(copy)) as clone:
            return self.read(clone, clone.resolve(submodule.commit), f"{submodule.path}/")

    def read_submodules(self, submodules: list[Submodule], *, spares_unused: bool) -> bool:
        """Whether all could be had. One clone is locked at a time, so two checkouts cannot deadlock."""
        is_whole = True
        while submodules:
            submodule = submodules.pop()
            try:
                submodules += self.read_submodule(submodule)
            except OverdueError:
                raise
            except (InputError, ToolError) as error:
                problem = f"cannot check out the submodule {submodule.path}: {error}"
                if not (spares_unused and submodule.is_unused):
                    remedy = f"\nTo do without it, run git config submodule.{submodule.name}.update none"
                    raise type(error)(problem + remedy * submodule.is_unused) from error
                logging.getLogger(__name__).error("%s", problem)
                is_whole = False
        return is_whole

    def _admits(self, repository: Path) -> bool:
        return not self._sandbox or self._sandbox.admits(repository)

    def bundle(self) -> Bundle:
        return Bundle(
            files={name: file for part in self._parts for name, file in part.files.items()},
            links={name: target for part in self._parts for name, target in part.links.items()},
        )
