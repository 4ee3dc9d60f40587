"""What the `device` fixture gives a test."""

import codecs
import os
import posixpath
import shlex
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from subprocess import CompletedProcess

from testrack.agent.deploy.pulling import pull_through_links
from testrack.agent.errors import DisconnectedError, TransferError
from testrack.agent.execution.command import failure
from testrack.agent.execution.evidence import explain
from testrack.agent.execution.outputs import PULL_LIMIT_BYTES
from testrack.agent.execution.process import start
from testrack.agent.plugin.relay import Relay
from testrack.agent.plugin.workspace import Workspace
from testrack.agent.transport import MAX_OUTPUT_BYTES
from testrack.builder.tree import real_files
from testrack.core.errors import InputError, TestrackError
from testrack.core.log import LOG_LIMIT_BYTES, CappedLog
from testrack.core.paths import leaves_root
from testrack.core.vulkan.profile import Profile
from testrack.core.wire.events import Attempt

StrPath = str | os.PathLike[str]


class ProgramError(TestrackError):
    """A program on the device failed, crashed or ran out of time."""

    def __init__(self, attempt: Attempt) -> None:
        super().__init__(f"{attempt.test}: {attempt.message}")
        self.outcome = attempt.outcome
        self.cause = attempt.cause


class Device:
    """One test's device. Its working directory has the layout of the folder in which pytest started."""

    def __init__(self, workspace: Workspace, downloads: Path, timeout_s: float) -> None:
        self._workspace = workspace
        self._downloads = downloads
        self._timeout_s = timeout_s
        self._relay = Relay(workspace.handle.trace_channel)
        with self._noting_loss():
            workspace.clear_outputs()

    def __repr__(self) -> str:
        return f"<Device {self.name}>"

    @property
    def name(self) -> str:
        return self._workspace.handle.name

    @property
    def profile(self) -> Profile | None:
        """The GPU and its driver. None where the device gives no Vulkan report."""
        return self._workspace.handle.facts.profile

    def push(self, source: StrPath, to: StrPath | None = None) -> str:
        """Put a file or a folder in the working directory, unless it is there already. Gives its path."""
        __tracebackhide__ = True
        root = self._workspace.root
        path = Path(os.path.normpath(root / source))
        if to is None:
            to = path.relative_to(root) if path.is_relative_to(root) else path.name
        name = posixpath.normpath(f"{to}{path.name}" if str(to).endswith("/") else to)
        if leaves_root(name) or (name == "." and path.is_file()):
            raise InputError(f"cannot push to {name}: give a name inside the working directory")
        if not (sources := _files(path, name)):
            raise InputError(f"there is no file at {path}; build it, and in a job name it in `files`")
        with self._noting_loss():
            self._workspace.push(name, sources)
        return name

    def run(
        self,
        args: StrPath | Sequence[StrPath | float],
        *,
        env: Mapping[str, StrPath | float] = {},
        timeout: float | None = None,
        check: bool = True,
    ) -> CompletedProcess[str]:
        """Run a program, without a shell. Its stderr is part of `stdout`.

        Raises `ProgramError` after `timeout` seconds and, with `check`, for any status but 0.
        """
        __tracebackhide__ = True
        argv = [str(args)] if isinstance(args, str | os.PathLike) else list(map(str, args))
        if not argv or any("\0" in word for word in argv):
            raise InputError("give a program and its arguments, none of which holds a NUL")
        variables = {name: str(value) for name, value in env.items()}
        timeout_s = self._timeout_s if timeout is None else timeout
        print(f"{self.name}$ {shlex.join(argv)}", flush=True)
        with self._noting_loss():
            target = self._workspace.target()
            with (
                start(
                    target, argv, variables, timeout_s=timeout_s, kit=self._workspace.handle.kit
                ) as process,
                self._relay.following(process.watch),
            ):
                output = _echoed(process.output())
        if process.status is not None and not (check and process.status):
            return CompletedProcess(argv, process.status, output.decode(errors="replace"))
        log = output[-LOG_LIMIT_BYTES:]
        outcome, message = failure(process, log, timeout_s)
        attempt = Attempt(test=argv[0], outcome=outcome, message=message, log=log)
        trace = process.watch.trace()
        with self._relay.own_processes():
            explained = explain(
                target, attempt, status=process.status, pid=process.pid, program=argv[0], trace=trace
            )
        print(explained.log.removeprefix(attempt.log).decode(errors="replace"), end="")
        raise ProgramError(explained)

    def pull(self, path: StrPath) -> Path:
        """Copy a file from the device to a new temporary one of the same name."""
        __tracebackhide__ = True
        try:
            with self._noting_loss():
                target = self._workspace.target()
                remote = PurePosixPath(target.folder, path)
                copy = Path(tempfile.mkdtemp(dir=self._downloads), remote.name)
                with copy.open("wb") as file:
                    file.writelines(pull_through_links(target.link, str(remote), PULL_LIMIT_BYTES))
        except TransferError as error:
            raise error.with_traceback(None) from None  # The test's own line is the one to show.
        return copy

    @contextmanager
    def _noting_loss(self) -> Iterator[None]:
        try:
            with self._relay.own_processes():
                yield
        except DisconnectedError as error:
            self._workspace.loss = error
            raise


def _files(path: Path, name: str) -> dict[str, Path]:
    """The files at or under `path`, by the paths that they have once it is called `name`."""
    top = str(path.relative_to(path.anchor))
    found = real_files(Path(path.anchor), top)
    return {posixpath.normpath(name + each.removeprefix(top)): real for each, real in found.items()}


def _echoed(chunks: Iterable[bytes]) -> bytes:
    """The start of the output goes to the test's log as it comes, since the test may be killed."""
    output = CappedLog(MAX_OUTPUT_BYTES)
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    room_bytes = LOG_LIMIT_BYTES
    for data in chunks:
        output.write(data)
        if room_bytes > 0:
            print(decoder.decode(data), end="", flush=True)
            room_bytes -= len(data)
    return output.value()
