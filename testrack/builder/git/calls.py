"""Calls to git that never prompt, never hang and never show a password."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Self

from testrack.builder.deadline import Deadline
from testrack.core.errors import ToolError

GIT_TIMEOUT_S = 3600
_FILE = re.compile(r"\0(?!160000)[^\t]*\t([^\0]*)")
_SUBMODULE = re.compile(r"\x00160000 (\w+) \d\t([^\0]*)")

_UNATTENDED = {
    "GIT_OPTIONAL_LOCKS": "0",  # Or `git status` rewrites the user's index.
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "force",
    "GCM_INTERACTIVE": "never",
}
# A partial clone fetches whenever it lacks an object, and a fetch would go on to pack refs and prune.
_NO_UPKEEP = ("-c", "gc.auto=0", "-c", "maintenance.auto=false")
# Inside a hook, these would point every call at the hook's repository.
_REDIRECTING = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")


class GitError(ToolError):
    """git ran, and refused."""


def redacted(text: str) -> str:
    return _CREDENTIALS.sub("", text)


@dataclass(frozen=True)
class Git:
    folder: Path
    deadline: Deadline
    options: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def for_user(cls, folder: Path) -> Self:
        """For the user's own checkout, where no lease can be lost."""
        return cls(folder, Deadline(f"reading the checkout {folder}", GIT_TIMEOUT_S))

    def configured(self, *settings: str, **env: str) -> Self:
        options = (word for setting in settings for word in ("-c", setting))
        return replace(self, options=(*self.options, *options), env={**self.env, **env})

    def __call__(self, *args: str, feed: Iterable[str] | None = None) -> str:
        """`feed` goes to standard input, with a NUL after each entry."""
        env = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
        # A relative entry would find a program named `git-lfs` among the files of a commit.
        env["PATH"] = os.pathsep.join(path for path in os.get_exec_path() if path.startswith("/"))
        env |= {**_UNATTENDED, **self.env}
        program = shutil.which("git", path=env["PATH"])
        if not program:
            raise ToolError("git is not installed, or not on PATH")
        out, err = bytearray(), bytearray()
        argv = [program, *_NO_UPKEEP, *self.options, *args]
        with ExitStack() as stack:
            if feed is not None:
                file = stack.enter_context(NamedTemporaryFile(prefix="testrack-"))
                file.writelines(os.fsencode(f"{entry}\0") for entry in feed)
                file.flush()
                argv = ["/bin/sh", "-c", 'exec "$@" <"$0"', file.name, *argv]
            if self.deadline.run(argv, cwd=self.folder, env=env, out=out.extend, err=err.extend):
                raise GitError(redacted(f"git {args[0]} failed: {err.decode(errors='replace').strip()}"))
        return os.fsdecode(bytes(out)).removesuffix("\n")

    def ask(self, *args: str) -> str | None:
        """For questions that git answers "no" by failing."""
        try:
            return self(*args)
        except GitError:
            return None

    def entries(self, command: str, *args: str, feed: Iterable[str] | None = None) -> list[str]:
        return self(command, "-z", *args, feed=feed).split("\0")[:-1]

    def settings(self, *source: str) -> dict[str, str]:
        """The last value of each key."""
        pairs = (entry.partition("\n") for entry in self.entries("config", "--list", *source))
        return {key: value for key, _, value in pairs}

    def index(self) -> tuple[list[str], dict[str, str]]:
        """The tracked files, and the commits of the submodules by path."""
        listing = "\0" + self("ls-files", "-z", "--stage")
        return _FILE.findall(listing), {name: commit for commit, name in _SUBMODULE.findall(listing)}

    def commit(self, ref: str) -> str | None:
        found = self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        return found if found and found.isalnum() else None

    def subject_and_time(self, commit: str) -> tuple[str, float | None]:
        line = self("log", "-1", "--no-show-signature", "--format=%ct:%s", commit, "--")
        seconds, _, subject = os.fsencode(line).decode(errors="replace").partition(":")
        return subject, float(seconds) if seconds else None

    def branch(self, ref: str) -> str | None:
        name = self.ask("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", ref) or ""
        return name.removeprefix("refs/heads/") if name.startswith("refs/heads/") else None
