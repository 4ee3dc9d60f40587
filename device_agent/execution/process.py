"""One program on a device, from its start to the end of all that it started, in one round trip."""

import os
import posixpath
import re
import signal
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from shlex import join, quote

from device_agent.adb.connection import ANSWER_TIMEOUT_S
from device_agent.adb.errors import CommandError, DisconnectedError
from device_agent.adb.shell import Kind, Shell
from device_agent.execution.runner import Target, UnfitError
from jobs.errors import StoppedError
from jobs.frameworks.framework import REPORT, STDOUT
from jobs.wire.work import Order

ORDER_POLL_S = 0.2
CLOSE_TIMEOUT_S = 5

_REPORT_LIMIT_BYTES = 128 << 20
_LONGEST_TICK_S = 1
"""More time than this between two looks at the clock was a pause of our own, such as Ctrl-Z."""
_SILENT_SIGNALS = (128 + signal.SIGINT, 128 + signal.SIGPIPE)
_ENDING = re.compile(rb"\d+\n(?P<signal>[^\x1f]*)\x1f(?P<status>\d+)(?P<flags>[a-z ]*)\n")

# The program's output is the script's stdout; stderr carries its id, its status and the report. A child may
# hold stdout open forever, so both streams end in a mark. `set -m` gives the program a group of its own.
# The end of stdin kills it, so a lost connection does too. Children that left the group are known by
# their environment. The shell names the signal that ends the program, and runs the trap if it never starts.
_SCRIPT = r"""
exec 3>&2 2>/dev/null 4<&0 </dev/null
trap : HUP INT PIPE
scratch={scratch}
mkdir -p "$scratch" 2>&3 || exit
set -m
(
  trap ': >"$scratch/unstarted"' EXIT
  for name in $(export); do case $name in GTEST_*) unset "${{name%%=*}}" ;; esac; done
  cd {folder} && export TESTRACK_PROCESS={id} && unset -v _ {unset} && {exports} && exec {argv}
) 2>&1 3>&- 4<&- &
pid=$!
set +m
echo $pid >"$scratch/pgid"
echo $pid >&3
(trap '' HUP; read -u4 _; kill -KILL -- -$pid $pid) >/dev/null 3>&- &
watcher=$!
wait $pid 2>&3
status=$?
kill -KILL -- -$pid $watcher
for _ in 1 2 3 4 5; do
  strays=$(grep -lsz TESTRACK_PROCESS={id} /proc/[0-9]*/environ)
  [ "$strays" ] || break
  for stray in $strays; do kill -KILL ${{stray//[!0-9]}}; done
done
[ ! -e "$scratch/unstarted" ] || status="$status unstarted"
echo $pid >"$scratch/room"
[ -s "$scratch/room" -a -s "$scratch/pgid" ] || [ ! -d "$scratch" ] || status="$status full"
print "\x1f$status" >&3
for report in "$scratch"/report*; do [ ! -e "$report" ] || cat "$report" >&3; done
rm -rf "$scratch"
print -n {end}
print -n {end} >&3
"""


@contextmanager
def start(
    target: Target,
    argv: Sequence[str],
    env: Mapping[str, str],
    *,
    timeout_s: float,
    folder: str = ".",
    unset: Sequence[str] = (),
) -> Iterator["Process"]:
    """Run `argv` in a folder of the working directory. Leaving the block kills it and its children."""
    unique = uuid.uuid4().hex
    scratch = f"{target.link.root}/run/{unique}"
    mark = f"\x1e{unique}"  # Output seldom ends in its first character, which has to be held back.
    script = _SCRIPT.format(
        scratch=quote(scratch),
        folder=quote(posixpath.join(target.folder, folder)),
        id=unique,
        end=mark,
        exports=exports(target, argv[0], env),
        unset=join(unset),
        argv=join(argv),
    )
    # `REPORT` has a NUL, so it stands in quotes.
    encoded = os.fsencode(script.replace(REPORT, f"{scratch}/report".replace("'", "'\\''")))
    # By stdin, since adb limits a command to 64 KiB.
    command = f'read -rN {len(encoded)} script && eval "$script"'
    if any(STDOUT in word for word in argv):  # adbd's own is a socket, which cannot be opened again.
        command = f"sh -c {quote(command)} | cat"
    with target.link.shell(command) as shell:
        shell.write(encoded)
        process = Process(target, shell, mark.encode(), timeout_s)
        try:
            yield process
        finally:
            process.close()


def exports(target: Target, program: str, env: Mapping[str, str]) -> str:
    """The libraries that `env` and the suite's files bring come before the device's own."""
    path = posixpath.relpath(posixpath.join(target.folder, program), target.folder)
    pushed = (posixpath.join(target.folder, folder) for folder in target.bundle.library_folders(path))
    first = "".join(f"{folder}:" for folder in (env.get("LD_LIBRARY_PATH"), *pushed) if folder)
    beside = posixpath.dirname(posixpath.normpath(f"{target.folder}/{path}")) if "/" in program else ""
    libraries = f'{quote(first)}"${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}"{quote(beside)}'
    words = join(f"{name}={value}" for name, value in env.items() if name != "LD_LIBRARY_PATH")
    return f'libraries={libraries} && export {words} LD_LIBRARY_PATH="${{libraries%:}}"'


class Process:
    """Read `output` to its end; then `status`, `timed_out` and `report` tell how the program ended."""

    def __init__(self, target: Target, shell: Shell, mark: bytes, timeout_s: float) -> None:
        self._target = target
        self._shell = shell
        self._mark = mark
        self._control = bytearray()
        self._held = b""
        self._output_ended = False
        self._ended = False
        self.started = self._last_tick = time.monotonic()
        self.duration_s = 0.0
        """Without pauses of our own."""
        self._allowed_s = timeout_s
        self.timed_out = False

    @property
    def pid(self) -> int | None:
        found = re.match(rb"(\d+)\n", self._control)
        return int(found[1]) if found else None

    @property
    def status(self) -> int | None:
        """128 + n after signal n. None while the program runs, and after a timeout."""
        ending = _ENDING.match(self._control)
        return int(ending["status"]) if ending and not self.timed_out else None

    @property
    def has_started(self) -> bool:
        """If not, the device lacks the program, its interpreter or its folder."""
        return not self._has_flag(b"unstarted")

    @property
    def has_exited(self) -> bool:
        """The status is the program's own word: no signal ended it, whatever the number."""
        ending = _ENDING.match(self._control)
        is_signal = not ending or ending["signal"].strip() or self.status in (None, *_SILENT_SIGNALS)
        return self.has_started and not is_signal

    @property
    def report(self) -> bytes:
        """What the program wrote to the paths that start with `REPORT`."""
        ending = _ENDING.match(self._control)
        return bytes(self._control[ending.end() :].removesuffix(self._mark)) if ending else b""

    def require_room(self) -> None:
        """Call before blaming the program for anything."""
        if self._has_flag(b"full"):
            raise UnfitError("its disk is full")

    def allow(self, timeout_s: float) -> None:
        """Move the deadline to this long from now."""
        if not self.timed_out:
            self._allowed_s = self.duration_s + timeout_s

    def output(self) -> Iterator[bytes]:
        """stdout and stderr, in order, with an empty piece now and then while there is none.

        Kills the program at the deadline; raises `StoppedError` on order.
        """
        while not self._ended:
            if self._target.order() is Order.STOP:
                raise StoppedError
            if self.duration_s >= self._allowed_s:
                self._expire()
            data = self._receive(min(ORDER_POLL_S, self._allowed_s - self.duration_s))
            now = time.monotonic()
            self.duration_s += (
                now - self._last_tick if now - self._last_tick < _LONGEST_TICK_S else ORDER_POLL_S
            )
            self._last_tick = now
            yield data

    def _has_flag(self, flag: bytes) -> bool:
        ending = _ENDING.match(self._control)
        return ending is not None and flag in ending["flags"]

    def close(self) -> None:
        """Wait for the kill, so that the next program finds the device free."""
        deadline = time.monotonic() + CLOSE_TIMEOUT_S
        with suppress(DisconnectedError, CommandError):
            if not self._ended:
                self._shell.close_stdin()
            while not self._ended and time.monotonic() < deadline:
                self._receive(ORDER_POLL_S)

    def _expire(self) -> None:
        if self.timed_out:
            raise DisconnectedError(f"{self._target.link.serial} did not end a program that was killed")
        self._allowed_s = self.duration_s + ANSWER_TIMEOUT_S
        self.timed_out = True
        self._shell.close_stdin()

    def _receive(self, timeout_s: float) -> bytes:
        packet = self._shell.read(timeout_s)
        if packet is None:
            return b""
        if packet.kind is Kind.EXIT:
            self._ended = True
            if self.pid is None:
                reason = self._control.decode(errors="replace").strip()
                raise CommandError(f"{self._target.link.serial} could not start a program: {reason}")
            return self._held
        if packet.kind is Kind.STDERR:
            self._control += packet.data
            del self._control[_REPORT_LIMIT_BYTES // 2 : -_REPORT_LIMIT_BYTES // 2]
        data = self._before_mark(packet.data) if packet.kind is Kind.STDOUT else b""
        self._ended = self._output_ended and self._control.endswith(self._mark)
        return data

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

    def _number(self, line: int) -> int | None:
        lines = self._control.split(b"\n", 2)[:-1]
        return int(lines[line]) if line < len(lines) and lines[line].isdigit() else None
