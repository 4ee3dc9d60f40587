"""The program's start, and the one place where an error becomes an exit status."""

import io
import logging
import os
import pwd
import signal
import sys
import traceback
from typing import Any, TextIO

from testrack.cli.startup import lighten, without_teardown
from testrack.core.errors import TestrackError
from testrack.core.home import is_disk_full

_INTERRUPTED = 128 + signal.SIGINT


class _Output(io.FileIO):
    """A reader that leaves, as `head` does, costs neither the results nor the exit status."""

    may_fail = False
    """For another reason, such as a full disk. Only once, or the last flush would change the exit status."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if self.may_fail and not isinstance(error, BrokenPipeError):
                self.may_fail = False
                raise
            return len(data)


def _unfailing(stream: TextIO, *, may_fail: bool = False) -> TextIO:
    """Takes any test's output, whatever the terminal's encoding."""
    output = _Output(stream.fileno(), "w", closefd=False)
    output.may_fail = may_fail
    buffer = io.BufferedWriter(output)
    return io.TextIOWrapper(buffer, stream.encoding, errors="backslashreplace", line_buffering=True)


def _described(error: Exception) -> str:
    if not isinstance(error, OSError):
        return "".join(traceback.format_exception(error))
    if is_disk_full(error):
        return f"{error}; make room in TESTRACK_HOME and TMPDIR, or point them at another disk"
    return str(error)


def _users_home() -> str:
    """A user without one gets `/`, as in Docker. What cannot be written there then names its variable."""
    if (named := os.environ.get("HOME", "")).startswith("/"):
        return named
    try:
        return pwd.getpwuid(os.getuid()).pw_dir
    except KeyError:
        return "/"


@without_teardown()
def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ["HOME"] = _users_home()
    try:
        sys.stdout, sys.stderr = _unfailing(sys.stdout, may_fail=True), _unfailing(sys.stderr)
        logging.basicConfig(level=logging.ERROR, format="testrack: %(message)s")
        lighten()
        from testrack.cli.app import app  # Slow enough for a Ctrl-C to land in it.

        app()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except TestrackError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
    except Exception as error:  # Python's own status, 1, would blame the tests.
        print(_described(error), file=sys.stderr)
        sys.exit(TestrackError.exit_status)
