"""What an assumption is tried with: the ways in which a run deploys files and starts programs."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from testrack.agent.assumptions.witness import Witness
from testrack.agent.deploy.transfer import Deployed, deploy
from testrack.agent.execution.command import WholeRun, failure
from testrack.agent.execution.launcher import Launcher
from testrack.agent.execution.process import Process, start
from testrack.agent.execution.runner import Target
from testrack.agent.health.probe import Report
from testrack.agent.health.profiles import Profiles
from testrack.agent.health.settings import DeviceSettings
from testrack.core.errors import TestrackError
from testrack.core.outcomes import Outcome
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle, File
from testrack.core.wire.events import Attempt
from testrack.core.wire.programs import ProgramSetup
from testrack.core.wire.work import Order, Payload

PROGRAM_TIMEOUT_S = 8
_END_WAITS_S = (0, 0.02, 0.1, 0.5, 1.5)


class BrokenError(TestrackError):
    """The assumption does not hold."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise BrokenError(otherwise)


@dataclass(frozen=True, kw_only=True)
class Bench:
    name: str
    link: Witness
    report: Report
    settings: DeviceSettings
    profiles: Profiles
    blobs: BlobStore

    def deploy(self, workdir: str, contents: Mapping[str, bytes]) -> Deployed:
        """The files in `bin/` are programs."""
        files = {
            path: File(sha256=self.blobs.put([data]), size=len(data), executable=path.startswith("bin/"))
            for path, data in contents.items()
        }
        payload = Payload(workdir=workdir, bundle=self.blobs.put_bundle(Bundle(files=files)), paths=(".",))
        return deploy(self.link, payload, self.blobs, limit_bytes=DeviceSettings().storage_limit)

    def target(self, deployed: Deployed | None = None) -> Target:
        return Target(
            link=self.link,
            facts=self.report.facts,
            folder=deployed.folder if deployed else self.link.root,
            bundle=deployed.bundle if deployed else Bundle(),
            blobs=self.blobs,
            order=lambda: Order.STOP if self.link.is_dismissed else Order.CONTINUE,
            check=lambda: None,
        )

    def run(self, *argv: str, env: Mapping[str, str] = {}) -> tuple[Process, bytes]:
        """A bare program, and its output."""
        with start(self.target(), argv, env, timeout_s=PROGRAM_TIMEOUT_S) as process:
            return process, b"".join(process.output())

    def test(self, program: str, *args: str, files: Deployed | None = None, **keys: Any) -> Attempt:
        """A program as a test, with all of its evidence. `keys` are those of a `ProgramSetup`."""
        invocation = ProgramSetup(args=args, timeout_s=PROGRAM_TIMEOUT_S, **keys)
        run = WholeRun(program, Launcher(self.target(files), program, invocation))
        process = run.execute()
        ending = (Outcome.PASSED, "") if process.status == 0 else failure(process, b"", PROGRAM_TIMEOUT_S)
        return run.conclude(run.collect(process, *ending), process)

    def require_ended(self, *pids: int) -> None:
        """Survivors are killed."""
        for wait_s in _END_WAITS_S:
            time.sleep(wait_s)
            # A process that only waits to be reaped has no command line.
            if not (alive := [pid for pid in pids if self.link.run(f"cat /proc/{pid}/cmdline").stdout]):
                return
        self.link.run(f"kill -KILL {' '.join(map(str, alive))}")
        raise BrokenError(f"{len(alive)} of {len(pids)} processes lived on")


Assumption = Callable[[Bench], str | None]
"""Raises unless it holds. May give a remark."""
