"""A build's steps: they share one log, and the first that fails ends the build."""

import shlex
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jobs.build.diagnosis import Excerpt, diagnose
from jobs.build.plan import Plan
from jobs.build.presets import Stage
from jobs.build.shell import Shell
from jobs.log import CappedLog

_KILLED = (-signal.SIGKILL, -signal.SIGTERM, 128 + signal.SIGKILL, 128 + signal.SIGTERM)


@dataclass
class Steps:
    plan: Plan
    shell: Shell
    root: Path
    log: CappedLog
    was_killed: bool = False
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
        self.was_killed = status in _KILLED
        ending = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
        message = text if excerpt.has_error else f"{program} {ending}\n{text}"
        raise diagnose(message.strip(), self.plan.tools)

    def cmake(self, stage: Stage, binary_dir: Path) -> None:
        defines = (f"-D{name}={value}" for name, value in stage.defines.items())
        configure = ["cmake", "-S", str(stage.directory), "-B", str(binary_dir)]
        self.run([*configure, f"--preset={stage.configure_preset}", *defines], self.root)
        targets = ["--target", *stage.targets] if stage.targets else []
        if stage.build_preset and binary_dir == stage.binary_dir:
            self.run(["cmake", "--build", f"--preset={stage.build_preset}", *targets], stage.directory)
        else:
            self.run(["cmake", "--build", str(binary_dir), *targets], self.root, stage.environment)
