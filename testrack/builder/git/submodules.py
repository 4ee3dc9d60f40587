"""A commit's submodules, and where each can be had."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from testrack.builder.deadline import Deadline
from testrack.builder.git.calls import Git
from testrack.builder.git.clones import Clone, local_path
from testrack.core.errors import InputError

_HOST_AND_PATH = re.compile(r"(\w+://[^/]*/?|[^/:]+:|)(.*)", re.DOTALL)
_FETCH_OBJECTS = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")


@dataclass(frozen=True)
class Submodule:
    name: str
    path: str
    commit: str
    url: str
    """Empty for a repository that was added with `git add`."""
    copies: tuple[Path, ...]
    """Where a local repository keeps it, with its settings and with commits that were never pushed."""
    is_unused: bool
    """The owner's work tree has it too, and leaves it uninitialised."""

    def copy_with_commit(self, deadline: Deadline, admits: Callable[[Path], bool]) -> Path | None:
        copies = [Git(path, deadline) for path in self.copies if admits(path)]
        found = next((git for git in copies if git.commit(self.commit)), None)
        if copies and not found:  # As `git submodule update` would, for a shallow copy.
            copies[0].ask(*_FETCH_OBJECTS, "origin", self.commit)
            found = copies[0] if copies[0].commit(self.commit) else None
        return found.folder if found else None


def submodules_of(clone: Clone, commit: str, commits: dict[str, str], prefix: str) -> list[Submodule]:
    """`commits` are by path. One that git would not fetch is left out, unless the owner has a copy."""
    declared = _declared(clone.history, commit)
    own = clone.history.settings() if clone.local else {}
    at_desk = clone.history.index()[1] if clone.desk else {}
    submodules = []
    for path, pinned in commits.items():
        name, section = declared.get(path, (path, {}))
        url = section.get("url", "") and _join(own.get("remote.origin.url") or clone.url, section["url"])
        if url and not local_path(clone.url) and local_path(url):
            raise InputError(
                f"the submodule {prefix}{path} of a remote repository names the local path {url}"
            )
        url = own.get(f"submodule.{name}.url", url)
        is_populated = bool(clone.desk and (clone.desk / path / ".git").exists())
        if is_populated or (url and own.get(f"submodule.{name}.update", section.get("update")) != "none"):
            is_unused = path in at_desk and not is_populated
            submodules.append(
                Submodule(name, prefix + path, pinned, url, _copies(clone, name, path), is_unused)
            )
    return submodules


def _declared(git: Git, commit: str) -> dict[str, tuple[str, dict[str, str]]]:
    """The name and the settings of each, by path."""
    sections: dict[str, dict[str, str]] = defaultdict(dict)
    if git("ls-tree", commit, "--", ".gitmodules"):
        for key, value in git.settings("--no-includes", "--blob", f"{commit}:.gitmodules").items():
            name, _, setting = key.removeprefix("submodule.").rpartition(".")
            sections[name][setting] = value
    # git ignores a name that climbs, too. It could pass off any folder as a copy whose settings count.
    return {
        section.get("path", ""): (name, section)
        for name, section in sections.items()
        if ".." not in name.split("/")
    }


def _copies(clone: Clone, name: str, path: str) -> tuple[Path, ...]:
    if not clone.local:
        return ()
    git_dirs = (clone.history("rev-parse", which) for which in ("--git-dir", "--git-common-dir"))
    markers = (
        clone.local / path / ".git",
        *(clone.local / f"{each}/modules/{name}/HEAD" for each in git_dirs),
    )
    return tuple(dict.fromkeys(marker.parent for marker in markers if marker.exists()))


def _join(base: str, url: str) -> str:
    """A relative URL stays on the host of `base`, however far up it climbs."""
    if not url.startswith(("./", "../")):
        return url
    _, host, path, _ = _HOST_AND_PATH.split(base, maxsplit=1)
    return host + posixpath.normpath(posixpath.join(path, url))
