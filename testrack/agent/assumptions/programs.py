"""What is assumed of a device's shell and linker: how programs start, and how they end."""

from shlex import quote

from testrack.agent.assumptions.bench import PROGRAM_TIMEOUT_S, Assumption, Bench, require
from testrack.agent.execution.process import start
from testrack.agent.health.recovery import sweep
from testrack.agent.transport import Launch
from testrack.core import elf
from testrack.core.frameworks.framework import REPORT, STDOUT
from testrack.core.outcomes import Cause, Outcome

_LONG_ARGUMENT = "x" * 70_000  # More than a command for adb may have.
_LEAVE = """
leave() { setsid sh -c 'echo $$ >"$0"; exec sleep 20' "$1" </dev/null >/dev/null 2>&1 &
  until [ -s "$1" ]; do sleep 0.01; done; cat "$1"; }
"""


def _streams(bench: Bench) -> None:
    data = bytes(range(256))
    done = bench.link.run("cat; echo error >&2; exit 3", stdin=data)
    require((done.stdout, done.stderr, done.status) == (data, b"error\n", 3), "they came back changed")


def _arguments(bench: Bench) -> None:
    odd = "é '$(x)' \\n*\n"
    script = 'printf "%s|%s|%s" "$GIVEN" "$1" ${#2}; printf report >"$3"; exit 3'
    process, output = bench.run("sh", "-c", script, "sh", odd, _LONG_ARGUMENT, REPORT, env={"GIVEN": odd})
    require(output == f"{odd}|{odd}|{len(_LONG_ARGUMENT)}".encode(), "they arrived changed")
    require((process.status, process.report) == (3, b"report"), "its status or its report was lost")


def _signal(bench: Bench) -> None:
    killed, exited = (bench.run("sh", "-c", script)[0] for script in ("kill -KILL $$", "exit 137"))
    require(killed.status == exited.status == 137, "the status is not 128 + 9")
    require(not killed.has_exited, "a signal passed for an exit status")
    require(exited.has_exited, "an exit status passed for a signal")


def _unstarted(bench: Bench) -> None:
    require(not bench.run("./absent")[0].has_started, "a missing program seems to have started")
    require(bench.run("sh", "-c", "exit 127")[0].has_started, "a program that exits with 127 seems not to")


def _reopened(bench: Bench) -> None:
    output = bench.run("sh", "-c", 'echo one; echo two >"$0"; echo three', STDOUT)[1]
    require(output == b"one\ntwo\nthree\n", "the output is not whole and in order")


def _deadline(bench: Bench) -> None:
    output = b""
    argv = ["sh", "-c", "trap '' HUP TERM; sleep 20 & echo $$ $!; wait"]
    with start(bench.target(), argv, {}, timeout_s=PROGRAM_TIMEOUT_S) as process:
        for data in process.output():
            if (output := output + data).endswith(b"\n"):
                process.allow(0)
    require(process.timed_out, "it ended before its deadline")
    bench.require_ended(*_pids(output, 2))


def _strays(bench: Bench) -> None:
    bench.require_ended(*_pids(bench.run("sh", "-c", f"{_LEAVE} leave one; leave two")[1], 2))


def _hang_up(bench: Bench) -> None:
    argv = ["sh", "-c", "trap '' HUP; echo $$; exec sleep 20"]
    launch = Launch(argv=argv, folder="/", env={}, unset=(), first_libraries=(), last_libraries=())
    output = b""
    with bench.link.start(launch) as running:
        while not (output.endswith(b"\n") or running.has_ended or bench.link.is_dismissed):
            output += running.read(1)
    bench.require_ended(*_pids(output, 1))


def _sweep(bench: Bench) -> None:
    scratch = quote(f"{bench.link.root}/run/left")
    pids = _pids(bench.link.run(f"{_LEAVE} mkdir -p {scratch} && leave {scratch}/pgid").stdout, 1)
    sweep(bench.link)
    bench.require_ended(*pids)


def _native(bench: Bench) -> None:
    shell = _shell(bench)
    facts, path = bench.report.facts, bench.blobs.path(bench.blobs.put([shell]))
    abi, api = elf.architecture(path), elf.api_level(path)
    require(abi in facts.abis, f"the device's own shell is for {abi}, which is not among its ABIs")
    require(api is None or api <= (facts.api or 0), f"the device's own shell reads as built for API {api}")
    attempt = bench.test("bin/sh", "-c", ":", files=bench.deploy("native", {"bin/sh": shell}))
    require(attempt.outcome is Outcome.PASSED, "a pushed copy of the shell does not run")


def _linker(bench: Bench) -> str | None:
    shell = _shell(bench)
    if not elf.loader(bench.blobs.path(bench.blobs.put([shell]))):
        return "not tried, since the shell is linked statically"
    for lack, name, absent in (("library", b"\0libc.so", b"libX.so"), ("symbol", b"\0__libc_", b"__libX_")):
        if name not in shell:
            return f"not tried for a {lack}, since the shell has an unknown C library"
        files = bench.deploy(lack, {"bin/sh": shell.replace(name, b"\0" + absent)})
        attempt = bench.test("bin/sh", "-c", ":", files=files)
        is_named = attempt.cause is Cause.MISSING_LIBRARY and absent.decode() in attempt.message
        require(is_named, f"a missing {lack} is not recognized")
    return None


def _shell(bench: Bench) -> bytes:
    """A program that is sure to suit the device."""
    shell = bench.link.run('cat "$(command -v sh)"').stdout
    require(shell.startswith(elf.MAGIC), "the shell's own file cannot be read")
    bench.link.calls.pop()  # Its bytes would tell nobody anything.
    return shell


def _pids(output: bytes, count: int) -> list[int]:
    words = output.split()
    require(len(words) == count and all(map(bytes.isdigit, words)), "the processes did not start")
    return [*map(int, words)]


PROGRAMS: dict[str, Assumption] = {
    "A script's input, output, errors and status stay apart and whole": _streams,
    "A program gets its arguments and variables, and gives its report": _arguments,
    "The shell names the signal that ended a program": _signal,
    "The shell runs its EXIT trap if a program cannot start": _unstarted,
    f"A program can open {STDOUT} behind `| cat`": _reopened,
    "A deadline ends a program and its children": _deadline,
    "Children that leave the process group end with the program": _strays,
    "A closed connection ends a program": _hang_up,
    "A sweep ends a leftover process": _sweep,
    "A pushed native program runs": _native,
    "The linker names a missing library or symbol": _linker,
}
