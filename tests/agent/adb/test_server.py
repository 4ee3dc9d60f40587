import os
import socket
import subprocess
import sys

import psutil
import pytest

from testrack.agent.adb.connection import server_answers
from testrack.agent.adb.server import system_server
from testrack.core.errors import InputError
from testrack.core.processes import tethered
from tests.agent.virtual.probing import ended, eventually

USE_SERVER = (
    "from testrack.agent.adb.server import system_server; print(system_server(), flush=True); input()"
)


def test_a_server_is_started_kept_up_and_not_left_behind(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = os.environ | {"ADB_MDNS": "0", "ADB_EMU": "0", "ADB_USB": "0"}
    environment |= {"ANDROID_ADB_SERVER_PORT": str(port), "TMPDIR": str(tmp_path)}
    environment["HOME"] = str(tmp_path / "absent")  # adb itself cannot start without one.
    argv = [sys.executable, "-c", USE_SERVER]
    with tethered(argv, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as user:
        assert int(user.stdout.readline()) == port
        (first,) = [each for each in psutil.Process(user.pid).children() if each.name() == "adb"]
        first.kill()
        eventually(lambda: ended([first]) and server_answers(port))
        parts = psutil.Process(user.pid).children()
        user.kill()
        eventually(lambda: ended(parts))
        assert not server_answers(port)


@pytest.mark.parametrize("port", ["adb", "0", "70000"])
def test_a_bad_port_is_refused(monkeypatch, port):
    monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", port)
    with pytest.raises(InputError, match="port number"):
        system_server()
