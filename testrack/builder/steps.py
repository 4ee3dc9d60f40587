"""A build's steps: they share one log, and the first that fails ends the build."""

import shlex
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from testrack.builder.diagnosis import Excerpt, explain
from testrack.builder.errors import BreakdownError, BuildError
from testrack.builder.plan import Plan
from testrack.builder.shell import Shell
from testrack.core.log import CappedLog

_KILLED = (-signal.SIGKILL, -signal.SIGTERM, 128 + signal.SIGKILL, 128 + signal.SIGTERM)


@dataclass
class Steps:
    plan: Plan
    shell: Shell
    root: Path
    log: CappedLog
    ignored_error: str = ""
    """What a step printed before it exited 0, as a script without `set -e` does."""

    def note(self, line: str) -> None:
        self.log.write(f"{line}\n".encode())

    def run(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str] | None = None) -> None:
        excerpt = Excerpt()

        def write(data: bytes) -> None:
            self.log.write(data)
            excerpt.write(data)

        self.note(f"$ {shlex.join(argv)}")
        self.check(argv[0], self.shell.run(argv, cwd, write, env), excerpt)

    def check(self, program: str, status: int, excerpt: Excerpt) -> None:
        text = excerpt.text().replace(f"{self.root}/", "")
        if not status:
            if excerpt.has_error:
                self.ignored_error = text
            return
        if status in _KILLED:
            name = signal.Signals(abs(status) % 128).name
            raise BreakdownError(f"{program} was killed from outside by {name}, as when memory runs out")
        ending = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
        message = text if excerpt.has_error else f"{program} {ending}\n{text}"
        raise BuildError(explain(message.strip(), self.plan.tools))
