import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest

from testrack.agent.programs import locate
from testrack.agent.virtual import seccomp
from testrack.agent.virtual.rack import virtual_devices
from tests.agent.virtual.probing import PATIENCE_S, ended, eventually, shell

ONE = {"swiftshader": 1}

RUN_A_RACK = """
import sys, time
from pathlib import Path
from testrack.agent.virtual.rack import virtual_devices
from tests.agent.virtual.probing import shell

with virtual_devices({"swiftshader": 1}, Path(sys.argv[1])) as rack:
    print(shell(rack, sys.argv[2]), flush=True)
    sys.stdin.read()
"""

RUN_A_BARE_DEVICE = """
import sys
from pathlib import Path
from testrack.agent.virtual import adb_server, device, rack
from testrack.core.processes import scratch_folder
from tests.agent.virtual.probing import shell

with (
    scratch_folder() as scratch,
    adb_server.adb_server(scratch) as server,
    device.booted({"swiftshader": 1}, Path(sys.argv[1]), scratch, sandbox=False) as devices,
):
    rack._await_boot(bare := rack.VirtualRack(server=server, devices=devices))
    print(shell(bare, sys.argv[2]))
"""

WITHOUT_A_SANDBOX = """
import sys
from pathlib import Path
from testrack.agent.farm_devices import AgentSettings, farm_devices
from testrack.agent.local_devices import DeviceChoice, look

print(look(DeviceChoice(virtual="swiftshader"), Path(sys.argv[1]), print)[0].facts.driver)
try:
    farm_devices(None, AgentSettings(virtual="swiftshader"), Path(sys.argv[1])).__enter__()
except Exception as error:
    print("agent:", error)
"""


def python(program, *args):
    return [sys.executable, "-c", program, *args]


def run_contained(argv, tmp_path):
    """As in a container: its own network, no vsock, and no user namespaces to be had."""
    (tmp_path / "rules").write_bytes(seccomp.deny_vsock())
    with (tmp_path / "rules").open("rb") as rules:
        container = [locate.program("bwrap"), "--dev-bind", "/", "/", "--unshare-user", "--disable-userns"]
        container += ["--unshare-net", "--unshare-pid", "--proc", "/proc", "--die-with-parent"]
        return subprocess.run(
            [*container, "--seccomp", str(rules.fileno()), *argv],
            pass_fds=[rules.fileno()],
            input="",
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
        )


def test_disks_carry_over_even_in_a_long_and_odd_home(tmp_path):
    home = tmp_path / ("a long, 'odd' $home: " * 8)
    with virtual_devices(ONE, home) as rack:
        shell(rack, "echo kept > /data/local/tmp/note")
    with virtual_devices(ONE, home) as rack:
        assert shell(rack, "cat /data/local/tmp/note") == "kept"


def test_racks_that_share_a_home_take_different_disks(tmp_path):
    with ExitStack() as stack:
        # The devices must also outlive the threads that started them.
        with ThreadPoolExecutor() as threads:
            starts = [virtual_devices({"swiftshader": 2}, tmp_path) for _ in range(2)]
            racks = list(threads.map(stack.enter_context, starts))
        names = [shell(rack, "hostname", index) for rack in racks for index in (0, 1)]
    assert sorted(names) == [f"swiftshader-{number}" for number in (1, 2, 3, 4)]


@pytest.mark.parametrize("victim", ["sandbox", "adbd", "relay", "connection"])
def test_a_device_comes_back_whatever_dies(tmp_path, victim):
    others = set(psutil.Process().children(recursive=True))
    with virtual_devices(ONE, tmp_path) as rack:
        ours = set(psutil.Process().children(recursive=True)) - others
        (adbd,) = (each for each in ours if each.name() == "adbd")
        relay, *_, connection = sorted((each for each in ours if each.name() == "socat"), key=depth)
        parts = {"sandbox": rack.devices[0].service, "adbd": adbd, "relay": relay, "connection": connection}
        parts[victim].kill()
        eventually(lambda: ended([connection]))
        eventually(lambda: shell(rack, "echo back") == "back")


def depth(process):
    return len(process.parents())


def test_a_dead_adb_server_comes_back_on_its_port(tmp_path):
    with virtual_devices(ONE, tmp_path) as rack:
        rack.server.service.kill()
        eventually(lambda: shell(rack, "echo back") == "back")


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_however_the_run_ends(tmp_path, ending):
    temporary = tmp_path / ("long, temporary " * 8)
    temporary.mkdir()
    argv = python(RUN_A_RACK, tmp_path / "home", "trap '' HUP; sleep 300 >/dev/null 2>&1 & echo started")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(argv, env={**os.environ, "TMPDIR": str(temporary)}, **pipes) as run:
        assert run.stdout.readline() == b"started\n"
        parts = psutil.Process(run.pid).children(recursive=True)
        assert {"adb", "adbd"} <= {part.name() for part in parts}
        assert list(temporary.iterdir())
        if ending:
            run.send_signal(ending)
        run.communicate(timeout=PATIENCE_S)
    eventually(lambda: ended(parts))
    assert not list(temporary.iterdir())


def test_where_no_sandbox_can_be_made_a_local_run_goes_direct_and_an_agent_does_not(tmp_path):
    run = run_contained(python(WITHOUT_A_SANDBOX, tmp_path), tmp_path)
    local, agent = run.stdout.split("agent:")
    assert "No sandbox can be made here" in local, run.stderr
    assert "as plain processes on this host" in local
    assert local.endswith("swiftshader\n")
    assert "No sandbox can be made here" in agent
    assert "direct: true" in agent


def test_a_bare_device_works_there_and_says_where_its_disk_is(tmp_path):
    command = """sh -c 'echo $KSH_VERSION' > "$TESTRACK_TMP/note"; vulkaninfo --summary 2>/dev/null"""
    run = run_contained(python(RUN_A_BARE_DEVICE, tmp_path / "a home", command), tmp_path)
    assert "SwiftShader" in run.stdout, run.stderr
    assert "MIRBSD KSH" in (tmp_path / "a home/virtual/swiftshader-1/note").read_text()
