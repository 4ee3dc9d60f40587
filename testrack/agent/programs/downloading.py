"""Running a package tool, with progress and a deadline."""

import os
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from testrack.core.clock import awake
from testrack.core.errors import ToolError
from testrack.core.processes import tethered

_TIMEOUT_S = 1800
_PROGRESS_S = 10
_EVIDENCE_LINES = 3

Say = Callable[[str], None]


@dataclass(frozen=True)
class Downloads:
    """A folder for tools to fill, and whom to tell how far they are."""

    folder: Path
    say: Say

    def run(self, tool: str, argv: Sequence[str | Path]) -> str:
        """What it printed. If it fails, the error has its last words."""
        start = awake()
        environment, pipe = os.environ | {"LC_ALL": "C"}, subprocess.PIPE
        try:
            with tethered(argv, cwd=self.folder, env=environment, stdout=pipe, stderr=pipe) as process:
                while not (ended := _ended(process)):
                    if (spent_s := awake() - start) > _TIMEOUT_S:
                        raise ToolError(f"{tool} did not finish in {_TIMEOUT_S} s")
                    self.say(f"  {_size(self.folder) // 10**6} MB after {spent_s:.0f} s")
        except FileNotFoundError:
            raise ToolError(f"{argv[0]} is not installed") from None
        output, errors = ended
        if process.returncode:
            words = [line.strip() for line in errors.splitlines() if line.strip()][-_EVIDENCE_LINES:]
            raise ToolError(f'{tool} said "{" ".join(words)}"')
        return output


def _ended(process: subprocess.Popen[bytes]) -> tuple[str, str] | None:
    with suppress(subprocess.TimeoutExpired):
        output, errors = process.communicate(timeout=_PROGRESS_S)
        return output.decode(errors="replace"), errors.decode(errors="replace")
    return None


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        with suppress(FileNotFoundError):  # The tool is at work there.
            total += sum(Path(parent, name).lstat().st_size for name in names)
    return total
