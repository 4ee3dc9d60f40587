"""One program over adb, from its start to the end of all that it started, in one round trip."""

import os
import re
import signal
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from shlex import join, quote

from testrack.agent.adb.shell import AdbShell, PacketId
from testrack.agent.errors import CommandError
from testrack.agent.transport import BUILT_INS, MAX_REPORT_BYTES, OUTPUT_PIPE, ROOT_LINK, Ending, Launch
from testrack.core.frameworks.framework import REPORT, STDOUT

_SILENT_SIGNALS = (128 + signal.SIGINT, 128 + signal.SIGPIPE)
_ENDING = re.compile(rb"\d+\n(?P<signal>[^\x1f]*)\x1f(?P<status>\d+)(?P<flags>[a-z ]*)\n")

# Children that left the group are known by their environment. NetBSD's grep, up to Android 10, leaves nothing
# between their paths.
_KILL_STRAYS = r"""for _ in 1 2 3 4 5; do
  strays=$(grep -lsz TESTRACK_PROCESS={id} /proc/[0-9]*/environ)
  [ "$strays" ] || break
  kill -KILL ${{strays//[!0-9]/ }}
done"""

# The program's output is the script's stdout; stderr carries its id, its status and the report. A child may
# hold stdout open forever, so both streams end in a mark. `set -m` gives the program a group of its own.
# The end of stdin kills it, so a lost connection does too. The shell names the signal that ends the program,
# and runs the trap if it never starts. `pgid` is for a sweep.
# The shell's descriptor 5 and its folder are what `OUTPUT_PIPE` and `ROOT_LINK` lead to.
_SCRIPT = r"""
exec 3>&2 2>/dev/null 4<&0 </dev/null 5>&1
trap : HUP INT PIPE
scratch={scratch}
mkdir -p "$scratch" 2>&3 && cd "$scratch/../.." || exit
set -m
(
  trap ': >"$scratch/unstarted"' EXIT
  for name in $(export); do case $name in GTEST_*) unset "${{name%%=*}}" ;; esac; done
  cd {folder} && export TESTRACK_PROCESS={id} && unset -v _ {unset} && {exports} && {start} {argv}
) 2>&1 3>&- 4<&- 5>&- &
pid=$!
set +m
echo $pid >"$scratch/pgid"
echo $pid >&3
(trap '' HUP; read -u4 _; kill -KILL -- -$pid $pid) >/dev/null 3>&- 5>&- &
watcher=$!
wait $pid 2>&3
status=$?
kill -KILL -- -$pid $watcher
{kill_strays}
[ ! -e "$scratch/unstarted" ] || status="$status unstarted"
echo $pid >"$scratch/room"
[ -s "$scratch/room" -a -s "$scratch/pgid" ] || [ ! -d "$scratch" ] || status="$status full"
print "\x1f$status" >&3
for report in "$scratch"/report*; do [ ! -e "$report" ] || cat "$report" >&3; done
rm -rf "$scratch"
print -n {end}
print -n {end} >&3
"""

# adbd waits for whatever holds the terminal, such as a job left in the background. Until then it does not
# reap the program either, whose end shows only in that it has no folder.
_ATTACHED = r"""
(trap '' HUP INT QUIT; (
  while [ -e /proc/$$/cwd ]; do sleep 0.2; done
  {kill_strays}
) </dev/null >/dev/null 2>&1 & )
cd {folder} && export TESTRACK_PROCESS={id} && {exports} && exec {argv}
"""


@contextmanager
def started(
    launch: Launch, root: str, open_shell: Callable[[str], AbstractContextManager[AdbShell]]
) -> Iterator["Program"]:
    unique = uuid.uuid4().hex
    scratch = f"{root}/run/{unique}"
    mark = f"\x1e{unique}"  # Output seldom ends in its first character, which has to be held back.
    script = _SCRIPT.format(
        scratch=quote(scratch),
        folder=quote(launch.folder),
        id=unique,
        kill_strays=_KILL_STRAYS.format(id=unique),
        end=mark,
        exports=_exports(launch),
        unset=join(launch.unset),
        start="trap - EXIT && exec" if launch.argv[0] in BUILT_INS else "exec",
        argv=join(launch.argv),
    )
    needs_pipe = OUTPUT_PIPE in script or any(STDOUT in word for word in launch.argv)
    # These three have a NUL, so they stand in quotes.
    script = script.replace(OUTPUT_PIPE, "'/proc/$$/fd/5'").replace(ROOT_LINK, "'/proc/$$/cwd'")
    encoded = os.fsencode(script.replace(REPORT, f"{scratch}/report".replace("'", "'\\''")))
    # By stdin, since adb limits a command to 64 KiB.
    command = f'read -rN {len(encoded)} script && eval "$script"'
    if needs_pipe:  # adbd's own is a socket, which cannot be opened again.
        relay = f"{quote(launch.relay)} 2>/dev/null || " if launch.relay else ""
        command = f"sh -c {quote(command)} | {{ {relay}cat; }}"
    with open_shell(command) as shell:
        shell.write(encoded)
        yield Program(shell, mark.encode())


def attached_script(launch: Launch) -> str:
    unique = uuid.uuid4().hex
    return _ATTACHED.format(
        kill_strays=_KILL_STRAYS.format(id=unique),
        folder=quote(launch.folder),
        id=unique,
        exports=_exports(launch),
        argv=join(launch.argv),
    )


def _exports(launch: Launch) -> str:
    first = "".join(f"{folder}:" for folder in launch.first_libraries)
    last = ":".join(launch.last_libraries)
    libraries = f'{quote(first)}"${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}"{quote(last)}'
    words = join(f"{name}={value}" for name, value in launch.env.items())
    return f'libraries={libraries} && export {words} LD_LIBRARY_PATH="${{libraries%:}}"'


class Program:
    def __init__(self, shell: AdbShell, mark: bytes) -> None:
        self._shell = shell
        self._mark = mark
        self._control = bytearray()
        self._held = b""
        self._output_ended = False
        self.has_ended = False
        self.ending: Ending | None = None

    @property
    def pid(self) -> int | None:
        found = re.match(rb"(\d+)\n", self._control)
        return int(found[1]) if found else None

    def kill(self) -> None:
        self._shell.close_stdin()

    def read(self, timeout_s: float) -> bytes:
        packet = self._shell.read(timeout_s)
        if packet is None:
            return b""
        if packet.kind is PacketId.EXIT:
            self._end()
            return self._held
        if packet.kind is PacketId.STDERR:
            self._control += packet.data
            del self._control[MAX_REPORT_BYTES // 2 : -MAX_REPORT_BYTES // 2]
        data = self._before_mark(packet.data) if packet.kind is PacketId.STDOUT else b""
        if self._output_ended and self._control.endswith(self._mark):
            self._end()
        return data

    def _end(self) -> None:
        self.has_ended = True
        if self.pid is None:
            reason = self._control.decode(errors="replace").strip()
            raise CommandError(f"the device could not start a program: {reason}")
        if found := _ENDING.match(self._control):
            status = int(found["status"])
            self.ending = Ending(
                status=status,
                by_signal=bool(found["signal"].strip()) or status in _SILENT_SIGNALS,
                has_started=b"unstarted" not in found["flags"],
                is_disk_full=b"full" in found["flags"],
                report=bytes(self._control[found.end() :].removesuffix(self._mark)),
            )

    def _before_mark(self, data: bytes) -> bytes:
        if self._output_ended:
            return b""
        data, mark, _ = (self._held + data).partition(self._mark)
        self._output_ended = bool(mark)
        cut = data.rfind(self._mark[:1], -len(self._mark))
        if mark or cut < 0 or not self._mark.startswith(data[cut:]):
            cut = len(data)
        self._held = data[cut:]
        return data[:cut]
