import socket
import subprocess
import sys

import psutil
import pytest

from testrack.agent.programs import obstacles
from testrack.agent.virtual.adb_server import adb_server
from testrack.agent.virtual.host import serve_host
from testrack.core.errors import InputError, ToolError
from testrack.core.processes import tethered
from tests.agent.virtual.probing import adb_shell, ended, eventually

SERVE = """
import sys
from pathlib import Path
from testrack.agent.virtual.host import serve_host
serve_host("Lavapipe", sys.argv[1], Path(sys.argv[2]))
"""


def test_an_adb_server_can_connect_to_a_host_until_it_stops(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    argv = [sys.executable, "-u", "-c", SERVE, address, tmp_path]
    with tethered(argv, stdout=subprocess.PIPE) as host, adb_server(tmp_path) as server:
        assert f"adb connect {address}" in host.stdout.readline().decode()
        for _ in range(2):
            server.reconnect(address)
            eventually(lambda: adb_shell(server.port, address, "hostname") == "lavapipe-1")
        parts = psutil.Process(host.pid).children(recursive=True)
        host.kill()
        eventually(lambda: ended(parts))


@pytest.mark.parametrize("address", ["5555", ":5555", "127.0.0.1:http", "127.0.0.1:70000", "127.0.0.1:0"])
def test_a_bad_address_is_refused(tmp_path, address):
    with pytest.raises(InputError, match="HOST:PORT"):
        serve_host("swiftshader", address, tmp_path)


def test_a_taken_port_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="in use"):
        serve_host("swiftshader", f"127.0.0.1:{taken.getsockname()[1]}", tmp_path)


def test_without_adbd_it_offers_no_way_out_that_needs_one_or_that_it_lacks(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(obstacles, "system", lambda: {"ID": "ubuntu", "PRETTY_NAME": "Ubuntu"})
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with pytest.raises(ToolError, match=r"(?s)^adbd.*--from FILE` here\.$") as refusal:
        serve_host("lavapipe", address, tmp_path)
    assert "--direct" not in str(refusal.value)
