"""A bubblewrap sandbox: the host's shared libraries, the paths it is given, and no network."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from testrack.agent.programs import locate
from testrack.agent.virtual import seccomp
from testrack.core.errors import ToolError
from testrack.core.processes import tethered

SHELL_ID = 2000  # Android's "shell" user and group.

_CHECK_TIMEOUT_S = 30
_LIBRARIES = (
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/etc/ld.so.cache",
    "/etc/alternatives",
)
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--cap-drop", "ALL"),
    *("--uid", str(SHELL_ID), "--gid", str(SHELL_ID)),
    *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"),
)


def mounts(option: str, paths: Sequence[str | Path]) -> list[str]:
    """bwrap's arguments that show each path at the same place inside."""
    return [word for path in paths for word in (option, str(path), str(path))]


@contextmanager
def sandboxed(
    arguments: Sequence[str | Path], argv: Sequence[str | Path], **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """Like `tethered`, in a sandbox that bwrap's `arguments` furnish.

    The tether kills the sandbox's first process, and so all. --die-with-parent would follow a thread.
    """
    with os.fdopen(os.memfd_create("seccomp"), "r+b", buffering=0) as rules:
        rules.write(seccomp.deny_vsock())
        rules.seek(0)
        command: list[str | Path] = [locate.program("bwrap"), *_ISOLATION, "--seccomp", str(rules.fileno())]
        command += [*mounts("--ro-bind-try", _LIBRARIES), *arguments, "--remount-ro", "/", "--chdir", "/"]
        # bwrap stays in the sandbox as process 1, where its own environment can be read.
        with tethered([*command, "--", *argv], env={}, pass_fds=[rules.fileno()], **options) as process:
            yield process


def require_sandbox() -> None:
    """Raise, with the cause and the ways out, unless a sandbox can be made here."""
    with sandboxed(mounts("--ro-bind", ["/bin/true"]), ["/bin/true"], stderr=subprocess.PIPE) as process:
        _, errors = process.communicate(timeout=_CHECK_TIMEOUT_S)
    if process.returncode:
        raise ToolError(
            f"No sandbox can be made here for a virtual device ({errors.decode(errors='replace').strip()}). "
            "It needs user namespaces, which containers deny by default."
        )
