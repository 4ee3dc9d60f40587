"""Job files that the server reads from a repository, for runs that no person submits."""

import os
import posixpath
from dataclasses import dataclass
from pathlib import Path

from testrack.builder.deadline import Deadline
from testrack.builder.git.calls import GIT_TIMEOUT_S, Git
from testrack.builder.git.clones import cloned
from testrack.core.errors import InputError
from testrack.core.job_file.job import GitRemote, Job
from testrack.core.job_file.loading import parse_job
from testrack.core.job_file.mapping import quoted
from testrack.core.paths import leaves_root
from testrack.core.sources import GitSource

_LINK_MODE = "120000"
_MOST_LINKS = 40


@dataclass(frozen=True)
class JobFile:
    job: Job
    path: str
    url: str
    commit: str
    branch: str | None

    def source(self) -> GitSource:
        """The repository that the job names, or else its folder at the commit that it was read from."""
        named = self.job.source
        if isinstance(named, GitRemote):
            return GitSource(url=named.git, ref=named.ref)
        folder = posixpath.normpath(posixpath.join(posixpath.dirname(self.path), named))
        if folder.partition("/")[0] in ("", ".."):
            raise InputError(f"{self.path}: source {quoted(named)} is outside the repository; move it inside")
        return GitSource(url=self.url, ref=self.commit, directory=folder)


def read(url: str, ref: str, path: str, cache: Path, *, runs_filters: bool = False) -> JobFile:
    """A bad file or ref is an InputError, and a repository out of reach a ToolError.

    `runs_filters` is for the user's own checkout. On a server, it would let a pull request decrypt files.
    """
    with cloned(url, cache, Deadline(f"reading {path}", GIT_TIMEOUT_S)) as clone:
        commit = clone.resolve(ref)

        def content(name: str) -> bytes:
            if (text := _text(clone.history, commit, name, runs_filters=runs_filters)) is None:
                raise InputError(f"{name} is not a file in {ref} at {commit[:10]}")
            return os.fsencode(f"{text}\n")

        return JobFile(parse_job(path, content), path, url, commit, clone.history.branch(ref))


def _text(git: Git, commit: str, name: str, *, runs_filters: bool) -> str | None:
    """None only if the commit has no such file: one that a partial clone cannot fetch is a ToolError."""
    for _ in range(_MOST_LINKS):
        name = posixpath.normpath(name)
        if leaves_root(name) or "\0" in name:
            break
        entry = git.configured(GIT_LITERAL_PATHSPECS="1")("ls-tree", "--full-tree", commit, "--", name)
        if entry.startswith("100"):
            return git("cat-file", "--filters" if runs_filters else "blob", f"{commit}:{name}")
        if not entry.startswith(_LINK_MODE):
            break
        name = posixpath.join(posixpath.dirname(name), git("cat-file", "blob", f"{commit}:{name}"))
    return None
