"""The steps that bring a device back: sweep, reboot, and the canary that says whether they worked."""

import os
import shlex
from contextlib import suppress

from testrack.agent.errors import DisconnectedError, TransferError
from testrack.agent.health.profiles import driver_answers
from testrack.agent.transport import Transport, Upload
from testrack.core.devices import Facts

_TIMEOUT_S = 120
_EVIDENCE_CHARACTERS = 300

# An id was reused if its process started after the id was written down. Where the leader has ended, the id
# is still its group's unless the system itself, process 1, started later. Start times are in hundredths
# of a second since boot, and are cut as text because mksh has 32 bits.
_SWEEP = """
boot=$(sed -n 's/^btime //p' /proc/stat)
for file in "$run"/*/pgid; do
  [ -f "$file" ] || continue
  group=$(cat "$file")
  case $group in '' | 0* | 1 | $$ | *[!0-9]*) continue ;; esac
  process=$(cat /proc/$group/stat || cat /proc/1/stat)
  set -- ${process##*) }
  started=${20%??}
  [ $(($(stat -c %Y "$file") - boot - ${started:-0})) -lt -1 ] || kill -KILL -$group
done
rm -rf "$run" || { chmod -R u+rwx "$run"; rm -rf "$run"; }
"""


def sweep(link: Transport) -> None:
    """End the tests that outlived their connection, and remove their scratch files."""
    link.run(f"run={shlex.quote(link.root)}/run{_SWEEP}", timeout_s=_TIMEOUT_S)


def reboot(link: Transport) -> None:
    with suppress(DisconnectedError):  # The command returns only if it fails.
        link.run("reboot")


def canary(link: Transport, facts: Facts, command: str | None, *, ask_gpu: bool) -> str | None:
    """What is wrong, unless the device takes a program and runs it, its GPU answers, and `command` passes."""
    path = f"{link.root}/run/canary"
    if (done := link.run(f"mkdir -p {shlex.quote(link.root)}/run")).status:
        return done.error_text[-_EVIDENCE_CHARACTERS:] or f"cannot make {link.root}/run"
    try:
        link.push([Upload(path, os.fsencode(command or "true"), executable=True)])
    except TransferError as error:
        return str(error)
    done = link.run(f"exec 2>&1; {shlex.quote(path)}", timeout_s=_TIMEOUT_S)
    if done.status:
        output = done.text.strip()[-_EVIDENCE_CHARACTERS:]
        return f"exit status {done.status}: {output}".removesuffix(": ")
    if ask_gpu and not driver_answers(link, facts):
        return "the Vulkan driver no longer answers"
    return None
