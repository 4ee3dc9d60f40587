"""Why a process went wrong, from its exit status and what it printed."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from testrack.core.outcomes import Cause

# Linux's, from 1. This host's own numbers may differ from the device's.
_SIGNALS = (
    "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT "
    "CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"
)
_SIGNAL_STATUSES = {status: f"SIG{name}" for status, name in enumerate(_SIGNALS.split(), 128 + 1)}
KILLED_STATUS = 128 + 9
_KERNEL_NAME_CHARS = 15

_SANITIZER = re.compile(rb"(?:ERROR|WARNING): (\w{1,30}Sanitizer): ([^\r\n]{1,200})")
_UNDEFINED_BEHAVIOR = re.compile(
    rb"(?::\d{1,9}|<unknown>|\+0x[0-9a-f]{1,16}\)): runtime error: ([^\r\n]{1,200})"
)
_SANITIZER_DETAILS = re.compile(r" on (?:unknown )?address| \(pid=")
_DEVICE_LOST = re.compile(rb"(?:VK_|\b)ERROR_DEVICE_LOST|ErrorDeviceLost|DeviceLostError")
# Many engines print only the result's number, which is evidence where it is said to come from Vulkan.
_DEVICE_LOST_BY_NUMBER = re.compile(
    rb"""
    (?: vk(?:Acquire|Allocate|Begin|Bind|Create|Device|End|Flush|Get|Invalidate|Map|Queue|Reset|Wait)
        [A-Z]\w{1,60} (?: \( [^\n]{0,300}? \) )?
      | VkResult | Vulkan\ [Ee]rror
    )
    (?: [ :,=(\[]{1,4} (?: (?i: returned|failed|with|error|err|result|ret|code|status) [ :,=(\[]{1,4} ){0,4}
      | \r?\n\ +Which\ is:\  # GoogleTest
      | \ ==\ VK_SUCCESS\ \) (?: \r?\nwith\ expansion:\r?\n\ + | \ is\ NOT\ correct!\r?\n\ +values:\ \w+\(\  )
    )
    (?: -4 | 4294967292 | 0x(?i:fffffffc) ) (?! \w | \.\d )
    """,
    re.VERBOSE,
)
_WRONG_ARCHITECTURE = re.compile(
    rb"Exec format error|cannot execute binary file|not executable: (?:\d\d-bit )?ELF|wrong ELF class"
    rb"|has unexpected e_machine|is for EM_\w{1,20} \(\d+\) instead of|is \d\d-bit instead of \d\d-bit"
)
_MISSING_LIBRARY = re.compile(
    rb"error while loading shared libraries: ([^\r\n:]{1,300}): cannot open shared object file"
    rb'|CANNOT LINK EXECUTABLE[^\r\n]{0,500}? library "([^\r\n"]{1,300})" not found'
)
_MISSING_SYMBOL = re.compile(
    rb'CANNOT LINK EXECUTABLE[^\r\n]{0,500}? cannot locate symbol "([^\r\n"]{1,300})"'
    rb"|symbol lookup error: [^\r\n]{1,500}?: undefined symbol: ([^\s,]{1,300})"
)
_MISSING_VERSION = re.compile(rb": version `([^\r\n']{1,100})' not found \(required by ")


@dataclass(frozen=True)
class Diagnosis:
    cause: Cause | None
    """None for a plain crash."""
    sentence: str


def diagnose(
    status: int | None,
    output: bytes,
    *,
    memory_kill: bool | None = False,
    device_lost: bool | None = None,
    also_missing: Callable[[], Iterable[str]] = tuple,
) -> Diagnosis | None:
    """`status` is None if the process lives on. At status 0, only a sanitizer's report counts.

    `memory_kill` says that a system log blames the kill on memory: see `names_memory_kill`. It is None
    where the kernel's log cannot be read.
    `device_lost` is None where only the output can tell.
    `also_missing` gives the libraries that the linker did not get to.
    """
    if report := sanitizer_report(output):
        return Diagnosis(Cause.SANITIZER, report)
    if status == 0:
        return None
    if status == KILLED_STATUS and memory_kill:
        return Diagnosis(Cause.OUT_OF_MEMORY, "Out of memory: the system killed the process.")
    if is_device_lost(output) if device_lost is None else device_lost:
        return Diagnosis(Cause.DEVICE_LOST, "The Vulkan device was lost (VK_ERROR_DEVICE_LOST).")
    if status == KILLED_STATUS:
        closed = "perhaps for memory: the device does not let its kernel's log be read"
        why = closed if memory_kill is None else "and no system log says why"
        return Diagnosis(Cause.KILLED, f"The process was killed (SIGKILL), {why}.")
    if status and (failure := failure_to_start(output, also_missing)):
        return failure
    if name := signal_name(status):
        return Diagnosis(None, f"Crashed with {name}.")
    return None


def is_device_lost(output: bytes) -> bool:
    return bool(_DEVICE_LOST.search(output) or _DEVICE_LOST_BY_NUMBER.search(output))


def signal_name(status: int | None) -> str | None:
    """The device's shell reports signal n as status 128+n."""
    return _SIGNAL_STATUSES.get(status or 0)


def sanitizer_report(output: bytes) -> str | None:
    """A sentence on the first report in `output`."""
    # All output of all tests comes through here, and `in` is many times faster than a pattern.
    if b"Sanitizer: " in output and (found := _SANITIZER.search(output)):
        tool, finding = (part.decode(errors="replace") for part in found.groups())
        return f"{tool} reports: {_SANITIZER_DETAILS.split(finding)[0]}."
    if b": runtime error: " in output and (found := _UNDEFINED_BEHAVIOR.search(output)):
        return f"UndefinedBehaviorSanitizer reports: {found[1].decode(errors='replace')}."
    return None


def from_sanitizer_report(output: bytes) -> bytes:
    """The output from the start of a report that has a stack, if there is one."""
    return output[found.start() :] if (found := _SANITIZER.search(output)) else b""


def names_memory_kill(line: str, pid: int, program: str) -> bool:
    """Whether the kernel or Android's lmkd says so. Ids are reused, so the name must agree too."""
    name = re.escape(PurePosixPath(program).name[:_KERNEL_NAME_CHARS])
    kernel = rf"[Oo]ut of memory.*Kill(?:ed)? process {pid} \({name}\)"
    android = rf"(?:lowmemorykiller|lmkd).*Kill(?:ing)? '[^']*{name}[^']*' \({pid}\)"
    return bool(re.search(f"{kernel}|{android}", line))


def failure_to_start(output: bytes, also_missing: Callable[[], Iterable[str]] = tuple) -> Diagnosis | None:
    # A refusal is the last thing said. Earlier, the same words are a test's own, about some errno.
    if _WRONG_ARCHITECTURE.search(output.rstrip().rpartition(b"\n")[2]):
        sentence = "The program, or a library that it needs, is built for another architecture."
        return Diagnosis(Cause.WRONG_ARCHITECTURE, sentence)
    if found := _MISSING_LIBRARY.search(output):
        libraries = dict.fromkeys([(found[1] or found[2]).decode(errors="replace"), *also_missing()])
        which = (
            f"libraries {', '.join(libraries)} are"
            if len(libraries) > 1
            else f"library {next(iter(libraries))} is"
        )
        remedy = "put the folder on LD_LIBRARY_PATH in `env`, and in `inputs` if it is outside the source"
        return Diagnosis(Cause.MISSING_LIBRARY, f"The shared {which} missing: {remedy}.")
    remedy = (
        "build for the device's version of the system, or push the library that the program was built with"
    )
    if found := _MISSING_SYMBOL.search(output):
        symbol = (found[1] or found[2]).decode(errors="replace")
        return Diagnosis(
            Cause.MISSING_LIBRARY, f"No library on the device has the symbol {symbol}: {remedy}."
        )
    if found := _MISSING_VERSION.search(output):
        version = found[1].decode(errors="replace")
        return Diagnosis(
            Cause.MISSING_LIBRARY, f"No library on the device has the version {version}: {remedy}."
        )
    return None
