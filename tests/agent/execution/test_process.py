import time
from functools import partial
from types import SimpleNamespace

import pytest

from testrack.agent.execution import process as processes
from testrack.agent.execution.process import start
from testrack.core.errors import StoppedError
from testrack.core.frameworks.framework import REPORT, STDOUT
from testrack.core.wire.work import Order


@pytest.fixture
def make_target(make_target, transport):
    return partial(make_target, link=transport)


def run(target, argv, env=None, timeout_s=30, **options):
    with start(target, argv, env or {}, timeout_s=timeout_s, **options) as process:
        return b"".join(process.output()), process


def alive(target, pid):
    state = target.link.run(f"cat /proc/{int(pid)}/stat").stdout.split()[2:3]
    return state not in ([], [b"Z"])


def test_arguments_and_environment_of_any_content_arrive_intact(make_target):
    words = ["a b", "'\"", "$HOME `id`", "<|x|>", "\\n\n", "", "*", "μs {}", "x" * 100_000]
    script = 'for word in "$ODD" "$@"; do printf "%s|" "$word"; done'
    output, process = run(make_target(), ["sh", "-c", script, "sh", *words], {"ODD": "it's $x"})
    assert output.decode() == "|".join(["it's $x", *words, ""])
    assert process.status == 0


def test_streams_are_merged_in_order_and_stdin_is_empty(make_target):
    output, process = run(make_target(), ["sh", "-c", r"echo $$; echo two >&2; cat; printf '\036'; exit 3"])
    assert (output, process.status) == (b"%d\ntwo\n\x1e" % process.pid, 3)


@pytest.mark.parametrize(
    ("signal", "status"), [("SEGV $$", 139), ("INT $$", 130), ("TERM 0", 143), ("KILL 0", 137)]
)
def test_a_signal_is_told_by_the_status(make_target, signal, status):
    output, process = run(make_target(), ["sh", "-c", f"kill -{signal}; sleep 5"])
    assert (output, process.status) == (b"", status)


def test_the_program_finds_libraries_beside_it_after_the_suites_and_the_devices(make_target):
    target = make_target({"my bin/tool": b"#!/bin/sh\necho $LD_LIBRARY_PATH"})
    output, _ = run(target, ["my bin/tool"], {"LD_LIBRARY_PATH": "lib"})
    own = target.link.run("printf %s $LD_LIBRARY_PATH").text
    assert output.decode() == ":".join(filter(None, ["lib", own, f"{target.folder}/my bin\n"]))


def test_children_end_with_the_program_even_outside_its_group(make_target):
    target = make_target()
    output, process = run(target, ["sh", "-c", "sleep 99 & echo $!; setsid sleep 99 & echo $!; sleep 0.1"])
    assert process.status == 0
    assert [alive(target, pid) for pid in output.split()] == [False, False]


def test_a_child_that_escapes_with_the_output_open_delays_nothing(make_target):
    target = make_target()
    output, process = run(
        target, ["sh", "-c", "TESTRACK_PROCESS= setsid sleep 99 & echo $!; sleep 0.3; exit 4"]
    )
    target.link.run(f"kill {int(output)}")
    assert process.status == 4


def test_a_deaf_program_is_killed_at_the_deadline(make_target):
    target = make_target()
    _, process = run(target, ["sh", "-c", "trap '' HUP INT TERM; sleep 99"], timeout_s=0.3)
    assert (process.timed_out, process.status) == (True, None)
    assert not alive(target, process.pid)


def test_the_order_to_stop_ends_a_silent_program(make_target):
    orders = [Order.CONTINUE]
    target = make_target(order=lambda: orders[-1])
    with (
        pytest.raises(StoppedError),
        start(target, ["sh", "-c", "echo $$; sleep 99"], {}, timeout_s=99) as process,
    ):
        for pid in filter(None, process.output()):
            assert alive(target, pid)
            orders.append(Order.STOP)
    assert not alive(target, pid)


def test_the_report_is_read_from_scratch_which_then_goes(make_target):
    target = make_target()
    output, process = run(target, ["sh", "-c", 'echo found >"$0"; echo too >"$0.2"; printf %s "$0"', REPORT])
    assert process.report == b"found\ntoo\n"
    assert target.link.run(f"ls {output.decode()}").status


@pytest.mark.parametrize(
    ("argv", "status", "has_started", "has_exited"),
    [
        (["sh", "-c", "exit 139"], 139, True, True),
        (["sh", "-c", "kill -SEGV $$"], 139, True, False),
        (["sh", "-c", "exit 127"], 127, True, True),
        (["absent"], 127, False, False),
        (["test", "-f", "absent"], 1, True, True),
    ],
)
def test_an_exit_is_told_from_a_signal_and_from_no_start(make_target, argv, status, has_started, has_exited):
    _, process = run(make_target(), argv)
    assert (process.status, process.has_started, process.has_exited) == (status, has_started, has_exited)


def test_a_pause_of_our_own_does_not_use_up_the_timeout(make_target, monkeypatch):
    with start(make_target(), ["sh", "-c", "echo one; sleep 0.3; echo two"], {}, timeout_s=60) as process:
        output = process.output()
        next(filter(None, output))
        monkeypatch.setattr(processes, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 3600))
        assert b"".join(output) == b"two\n"
    assert (process.status, process.duration_s < 60) == (0, True)


@pytest.mark.parametrize(
    ("content", "output", "has_exited"),
    [(b"echo no first line", b"no first line\n", True), (b"#!/absent/python\n", b"No such file", False)],
)
def test_a_script_needs_no_interpreter_but_the_one_it_names(make_target, content, output, has_exited):
    printed, process = run(make_target({"s": content}), ["./s"])
    assert (output in printed, process.has_exited) == (True, has_exited)


def test_a_program_gets_its_folder_loses_what_is_unset_and_can_open_its_output(make_target):
    target = make_target({"sub/file": b""})
    argv = ["sh", "-c", 'echo "$PWD ${VK_DRIVER_FILES-gone}" >"$0"', STDOUT]
    output, _ = run(target, argv, folder="sub", unset=["VK_DRIVER_FILES"])
    assert output.decode() == f"{target.folder}/sub gone\n"
    assert not run(target, ["sh", "-c", ":"], folder="absent")[1].has_started
