"""The files that a test writes: none is left from before it starts, and they are pulled when it ends."""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from shlex import quote

from testrack.agent.errors import CommandError, FileTooLargeError, TransferError
from testrack.agent.execution.collector import Observed
from testrack.agent.execution.runner import Target
from testrack.core.errors import TestrackError
from testrack.core.harnesses.output import with_problems
from testrack.core.wire.events import Attempt

PULL_LIMIT_BYTES = 512 << 20
PULL_LIMIT_FILES = 1000
_WILDCARD = re.compile(r"([*?])")


class Outputs:
    def __init__(self, target: Target, pull: Sequence[str], checked: Sequence[str]) -> None:
        """`checked` are the outputs that decide the verdict."""
        self._target, self._pull, self._checked = target, pull, checked
        self.needs_own_process = bool(pull or checked)

    def prepare(self) -> Mapping[str, str]:
        target = self._target
        if stale := [name for name in self._find() if name not in target.bundle.files]:
            names = b"\0".join(os.fsencode(f"./{name}") for name in stale)
            removal = target.link.run(f"cd {quote(target.folder)} && xargs -0 rm -f", stdin=names)
            if removal.status:
                raise CommandError(f"cannot remove old outputs: {removal.error_text[:300]}")
        return {}

    def collect(self, attempt: Attempt, observed: Observed) -> Attempt:
        """Set the attempt's files. It fails if one cannot be pulled, or if they are past a limit."""
        try:
            return self._with_files(attempt) if self.needs_own_process else attempt
        except TestrackError:
            if attempt.outcome.is_failure:  # Running it again elsewhere would erase the failure.
                return attempt
            raise

    def absent(self, attempt: Attempt) -> list[str]:
        """A sentence for each file or folder that the suite names outright and lacks. A glob may be empty."""
        if inputs := [path for path in self._checked if path in self._target.bundle.files]:
            return [
                f"{path} is an input of the suite, so it proves nothing: use another name." for path in inputs
            ]
        folders = {str(folder) for name in attempt.files for folder in PurePosixPath(name).parents}
        named = [
            *self._checked,
            *(path for path in self._pull if path not in folders and not _WILDCARD.search(path)),
        ]
        return [
            f"The test did not write {path}." for path in dict.fromkeys(named) if path not in attempt.files
        ]

    def _with_files(self, attempt: Attempt) -> Attempt:
        target = self._target
        names = [name for name in self._find() if name not in target.bundle.files or name in self._pull]
        if len(names) > PULL_LIMIT_FILES:
            return with_problems(
                attempt, [f"There are more than {PULL_LIMIT_FILES} files to pull: narrow `pull`."]
            )
        files, problems = {}, []
        room_bytes = PULL_LIMIT_BYTES
        for name in names:
            if not name.isprintable() or name.startswith(("/", "../")):
                problems.append(f"The file {name!a} cannot be pulled: give it a plain name.")
                continue
            try:
                files[name] = target.blobs.put(target.link.pull(f"{target.folder}/{name}", room_bytes))
                room_bytes -= target.blobs.path(files[name]).stat().st_size
            except FileTooLargeError:
                problems.append(
                    f"{name} takes the pulled files past the limit of {PULL_LIMIT_BYTES >> 20} MiB."
                )
                break
            except TransferError as error:
                problems.append(str(error))
        if files:
            target.blobs.publish(files.values())
        return with_problems(attempt.model_copy(update={"files": files}), problems)

    def _find(self) -> list[str]:
        """Regular files only: a link could lead anywhere, and a pipe would never end."""
        words = [*(quote(f"./{path}") for path in self._checked), *map(_glob, self._pull)]
        if not words:
            return []
        loop = f'for path in {" ".join(words)}; do find "$path" -type f -print0; done'
        found = self._target.link.run(f"cd {quote(self._target.folder)} && {loop}").stdout.split(b"\0")[:-1]
        return list(dict.fromkeys(posixpath.normpath(os.fsdecode(name)) for name in found))


def _glob(pattern: str) -> str:
    """A word for the shell in which only `*` and `?` are special."""
    parts = _WILDCARD.split(f"./{pattern}")
    return "".join(part if _WILDCARD.match(part) else quote(part) for part in parts)
