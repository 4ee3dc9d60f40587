"""The user's ordinary adb server, which owns the USB devices."""

import os
import subprocess
import threading
import time
from contextlib import nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import NoReturn

from adbutils import AdbError, adb_path

from testrack.agent.adb.connection import ANSWER_TIMEOUT_S, server_answers
from testrack.agent.programs import locate
from testrack.core.clock import awake
from testrack.core.errors import InputError, ToolError
from testrack.core.processes import scratch_folder, tethered

DEFAULT_PORT = 5037
_START_POLL_S = 0.02
_WATCH_POLL_S = 2


def system_server() -> int:
    """The server's port. Whenever none answers there, one is started, which ends with this process."""
    text = os.environ.get("ANDROID_ADB_SERVER_PORT", "").strip() or str(DEFAULT_PORT)
    if not (text.isdecimal() and 0 < int(text) < 1 << 16):
        raise InputError(f'ANDROID_ADB_SERVER_PORT is "{text}"; set it to a port number, or unset it.')
    port = int(text)
    _watch(port)
    deadline = awake() + ANSWER_TIMEOUT_S
    while not server_answers(port):
        if awake() > deadline:
            raise ToolError(
                f"No adb server answers on port {port}. `adb start-server` will say why; "
                "if another program has the port, set ANDROID_ADB_SERVER_PORT."
            )
        time.sleep(_START_POLL_S)
    return port


def find_adb() -> str | None:
    """The user's own comes first: a client of another version would kill this server."""
    with suppress(AdbError):
        return str(adb_path())
    return str(found) if (found := locate.find("adb")) else None


@cache
def _watch(port: int) -> None:
    adb = find_adb() or str(locate.program("adb"))
    threading.Thread(target=_keep_up, args=(adb, port), name="adb-server", daemon=True).start()


def _keep_up(adb: str, port: int) -> NoReturn:
    argv = [adb, "-P", str(port), "server", "nodaemon"]
    # adb aborts unless it has or can make ~/.android, as in a container whose user has no home.
    has_home = os.access(Path.home(), os.W_OK) or os.access(Path.home() / ".android", os.R_OK)
    while True:
        if not server_answers(port):
            with nullcontext(Path.home()) if has_home else scratch_folder() as home:
                env, nowhere = os.environ | {"HOME": str(home)}, subprocess.DEVNULL
                with tethered(argv, env=env, stdout=nowhere, stderr=nowhere) as server:
                    server.wait()
        time.sleep(_WATCH_POLL_S)
