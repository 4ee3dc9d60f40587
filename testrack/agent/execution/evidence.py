"""Why a test failed, from its log, the device's logs and the bundle's symbols."""

import posixpath
import time
from contextlib import suppress
from functools import partial
from shlex import join

from testrack.agent.errors import CommandError, DisconnectedError
from testrack.agent.execution.collector import with_section
from testrack.agent.execution.logcat import is_android
from testrack.agent.execution.runner import Target
from testrack.agent.execution.symbols import symbolize
from testrack.agent.tracer.judging import has_lost_device
from testrack.agent.tracer.trace import Trace
from testrack.core.causes import KILLED_STATUS, diagnose, names_memory_kill, signal_name
from testrack.core.harnesses.backtraces import crash_entry, frames
from testrack.core.libraries import libraries_in
from testrack.core.wire.events import Attempt

FRAMES_IN_MESSAGE = 4
_GTEST_FRAMES = ("testing::", "void testing::", "bool testing::")
# Another process writes the entry, and may still be at it when the crashed one is gone.
_CRASH_ENTRY_WAITS_S = (0, 0.3, 0.7)
# Process ids are reused, and the buffer can hold the crashes of weeks.
_RECENT_CRASHES = 'logcat -b crash -d -v threadtime -T "$(($(date +%s) - 60)).000"'
_CLOSED = "the kernel log is closed"
# Android denies dmesg to the shell. Its debug builds copy the kernel's log to a buffer of logcat.
_ANDROID_LOGS = "logcat -d -b main -b system; logcat -d -b kernel"
_MEMORY_LINES = f"grep -iE 'out of memory|lowmemorykiller|lmkd|^{_CLOSED}$'"
_ABSENT = """
set -- {names}
IFS=:
for name; do
  for folder in / $LD_LIBRARY_PATH /system/lib* /vendor/lib* /apex/*/lib* /apex/*/lib*/bionic \\
      /lib* /lib/*-linux-* /usr/lib* /usr/lib/*-linux-* /usr/local/lib*; do
    [ -e "$folder/$name" ] && continue 2
  done
  printf '%s\\n' "$name"
done
"""


def explain(
    target: Target,
    attempt: Attempt,
    *,
    status: int | None,
    pid: int | None,
    program: str,
    trace: Trace | None = None,
) -> Attempt:
    """Give a failed attempt its cause. `status` is None if the process lived on, or timed out."""
    memory_kill: bool | None = False
    # The failure stands even if the device goes away now; the next call will find that out.
    with suppress(CommandError, DisconnectedError):
        if pid and status == KILLED_STATUS:
            memory_kill, line = _memory_kill(target, pid, program)
            attempt = with_section(attempt, "system log", line.encode())
        elif pid and signal_name(status) and is_android(target):
            attempt = with_section(attempt, "crash buffer", _crash_entry(target, pid).encode())
    cause, lines = attempt.cause, attempt.message.splitlines()
    places = symbolize(target, frames(attempt.log.decode(errors="replace")))
    own = [place for place in places if not place.startswith(_GTEST_FRAMES)]
    lines += [f"  in {place}" for place in own[:FRAMES_IN_MESSAGE]]
    # The test failed, so a status of 0 does not clear it of what it printed.
    also_missing = partial(_missing_libraries, target, program)
    is_lost = has_lost_device(trace, attempt.log) if trace else None
    diagnosis = diagnose(
        status or None, attempt.log, memory_kill=memory_kill, device_lost=is_lost, also_missing=also_missing
    )
    if diagnosis:
        cause = diagnosis.cause or cause
        lines = [diagnosis.sentence, *(line for line in lines if line != diagnosis.sentence)]
    attempt = with_section(attempt, "backtrace", "".join(f"{place}\n" for place in places).encode())
    return attempt.model_copy(update={"cause": cause, "message": "\n".join(lines)})


def _memory_kill(target: Target, pid: int, program: str) -> tuple[bool | None, str]:
    """Whether it was one, or None if that cannot be known; and the line that says so."""
    logs = f"dmesg || echo {_CLOSED}; {_ANDROID_LOGS if is_android(target) else ':'}"
    lines = target.link.run(f"{{ {logs}; }} | {_MEMORY_LINES}").text.splitlines()
    if naming := [line for line in lines if names_memory_kill(line, pid, program)]:
        return True, f"{naming[-1]}\n"
    return None if _CLOSED in lines else False, ""


def _crash_entry(target: Target, pid: int) -> str:
    entry = ""
    for wait_s in _CRASH_ENTRY_WAITS_S:
        time.sleep(wait_s)
        entry = crash_entry(target.link.run(_RECENT_CRASHES).text, pid)
        if "backtrace:" in entry:
            break
    return entry


def _missing_libraries(target: Target, program: str) -> list[str]:
    """Those that neither the suite's files nor the device has. `program` is as it was started."""
    name = posixpath.relpath(posixpath.join(target.folder, program), target.folder)
    others = libraries_in(target.bundle, target.blobs, name, target.bundle.library_folders(name)).others
    return target.link.run(_ABSENT.format(names=join(others))).text.splitlines() if others else []
