"""A builder's side of a lease: checkouts and builds."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from filelock import Timeout

from testrack.builder.deadline import Deadline, OverdueError, Stopped, lock_of
from testrack.builder.errors import BreakdownError, BuildError, LackingError
from testrack.builder.folder import erase
from testrack.builder.git.checkout import checkout
from testrack.builder.git.clones import local_path
from testrack.builder.incremental import IncrementalBuild, folder_name
from testrack.builder.plan import Plan, make_plan
from testrack.builder.sandbox import Sandbox
from testrack.builder.shell import Shell
from testrack.builder.storing import name_for
from testrack.builder.strain import FULL_DISK, Strain, full_disk
from testrack.core.errors import InputError, StoppedError, ToolError
from testrack.core.log import CappedLog
from testrack.core.storage.blobs import BlobStore
from testrack.core.wire.events import BuildFailed, Built, CheckedOut, Declined
from testrack.core.wire.work import TRUSTED, BuildWork, CheckoutWork

_DAY_S = 24 * 3600
_IDLE_FOLDER_S = 14 * _DAY_S
_PROBE_TIMEOUT_S = 60
_FOLDERS_PER_KEY = 3
"""CMake cannot move a build, so each name of the source has a folder. CI may make up a name for every run."""

Cached = Callable[[str], str | None]


class BuildExecutor:
    def __init__(self, home: Path, blobs: BlobStore, *, sandbox: Sandbox | None = None) -> None:
        self._home = home.resolve()
        self._blobs = blobs
        self._sandbox = sandbox and replace(sandbox, hidden=(*sandbox.hidden, home, blobs.root))

    def perform(
        self, work: CheckoutWork | BuildWork, *, cached: Cached, stopped: Stopped
    ) -> CheckedOut | Built | BuildFailed | Declined:
        """`cached` gives the bundle of a cache key. `stopped` is asked often, from several threads.

        Work that was stopped is declined, since it says nothing about the source.
        """
        log = CappedLog()
        try:
            if isinstance(work, CheckoutWork):
                return self._check_out(work, stopped)
            return self._build(work, cached, stopped, log)
        except BuildError as error:
            return BuildFailed(message=str(error), log=log.value())
        except (LackingError, BreakdownError, OverdueError, StoppedError) as error:
            return Declined(reason=str(error))
        except OSError as error:
            if error.errno not in FULL_DISK:
                raise
            return Declined(reason=str(full_disk(error.filename or self._home)))

    def check_sandbox(self) -> None:
        """Or a sandbox that cannot start would look like a broken build."""
        shell = Shell(Deadline("trying the sandbox", _PROBE_TIMEOUT_S), self._sandbox, {})
        output = bytearray()
        if self._sandbox and shell.run(["true"], Path("/"), output.extend):
            reason = output.decode(errors="replace").strip()
            raise LackingError(f"this builder cannot make a sandbox: {reason}")

    def _check_out(self, work: CheckoutWork, stopped: Stopped) -> CheckedOut | BuildFailed | Declined:
        try:
            local = local_path(work.source.url)
            if local and self._sandbox and not self._sandbox.admits(local):
                return Declined(reason=f"{local} is not among this builder's `local_repositories`")
            result = checkout(work.source, self._blobs, self._home, stopped, self._sandbox)
        except InputError as error:
            return BuildFailed(message=str(error))
        except (ToolError, StoppedError) as error:
            return Declined(reason=str(error))
        self._blobs.publish_bundle(result.snapshot.bundle)
        return result

    def _build(self, work: BuildWork, cached: Cached, stopped: Stopped, log: CappedLog) -> Built:
        folder = f"{name_for(work.trust, work.folder_key)}-{name_for(folder_name(work.source_name))}"
        incremental = IncrementalBuild(self._home / "builds" / folder, work.source_name, self._blobs)
        source = self._blobs.tree(work.source)
        deadline = Deadline("asking the tools about the recipe", _PROBE_TIMEOUT_S, stopped)
        probing = Shell(deadline, self._sandbox, {})
        self.check_sandbox()
        plan = replace(
            make_plan(work.build, source, self._blobs, incremental.root, probing), wants=work.wants
        )
        if hit := _look_up(work, plan, cached):
            return hit
        with Deadline("waiting for the build folder", _DAY_S, stopped).lock(incremental.path):
            if hit := _look_up(work, plan, cached):
                return hit
            key = plan.key(work.source, work.trust)
            known = incremental.last_bundle(key)
            strain = Strain(incremental.path.parent)
            shell = replace(
                probing, deadline=Deadline("the build", work.build.timeout, stopped, strain.sample)
            )
            try:
                with strain.judging():
                    bundle = known or incremental.build(plan, key, source, shell, log)
            except OverdueError as error:
                raise BuildError(f"{error}; raise its timeout if it needs longer") from error
            except (BreakdownError, OSError):
                incremental.discard()
                raise
            self._blobs.publish_bundle(bundle)
        self._remove_idle_folders()
        return Built(key=key, bundle=bundle, cached=bool(known), log=log.value())

    def _remove_idle_folders(self) -> None:
        used_at = {}
        for folder in filter(Path.is_dir, (self._home / "builds").iterdir()):
            with suppress(FileNotFoundError):
                used_at[folder] = folder.stat().st_mtime
        of_key: Counter[str] = Counter()
        for folder in sorted(used_at, key=used_at.__getitem__, reverse=True):
            key = folder.name.partition("-")[0]
            of_key[key] += 1
            if of_key[key] > _FOLDERS_PER_KEY or time.time() - used_at[folder] > _IDLE_FOLDER_S:
                with suppress(Timeout), lock_of(folder).acquire(blocking=False):
                    erase(folder)


def _look_up(work: BuildWork, plan: Plan, cached: Cached) -> Built | None:
    """A pull request may use a trusted bundle, but what it builds gets a key of its own."""
    for trust in dict.fromkeys((TRUSTED, work.trust)):
        key = plan.key(work.source, trust)
        if bundle := cached(key):
            return Built(key=key, bundle=bundle, cached=True)
    return None
