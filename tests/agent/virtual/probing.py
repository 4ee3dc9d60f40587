"""Ways to look at virtual devices from outside."""

import subprocess
from functools import partial

from testrack.agent.programs import locate
from tests.end_to_end import desk

PATIENCE_S = 60

eventually = partial(desk.eventually, timeout_s=PATIENCE_S)


def adb_shell(port, serial, command):
    """Everything that the command, or adb, printed."""
    argv = [locate.program("adb"), "-P", str(port), "-s", serial, "shell", "-n", command]
    run = subprocess.run(argv, capture_output=True, text=True, timeout=PATIENCE_S)
    return (run.stdout + run.stderr).strip()


def shell(rack, command, index=0):
    return adb_shell(rack.adb_port, rack.devices[index].serial, command)


def ended(processes):
    """Zombies count as ended: a container may have no init to reap them."""

    return not any(map(desk.is_alive, processes))
