import subprocess
from functools import partial
from pathlib import Path

import pytest

from testrack.agent.batch import execute
from testrack.agent.execution import evidence
from testrack.core.devices import Facts
from testrack.core.harnesses.signature import signature
from testrack.core.outcomes import Cause, Outcome
from tests.agent.android import virtual_phone
from tests.agent.execution.commands import run, sh
from tests.agent.work import suite_work

SOURCE = Path(__file__).with_name("faulty.cpp")
CALL_LINE = next(n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if "// the call" in line)


@pytest.fixture
def run_faulty(make_target, compile_cpp):
    def build_and_run(fault, *flags):
        target = make_target({"bin/faulty": compile_cpp(SOURCE, "-g", *flags)})
        return run(target, "bin/faulty", fault, trace=fault != "lose")[-1]  # It only says that it lost one.

    return build_and_run


@pytest.mark.parametrize(
    ("fault", "flags", "outcome", "cause", "words"),
    [
        ("none", (), Outcome.PASSED, None, ""),
        ("segfault", (), Outcome.CRASHED, None, "SIGSEGV"),
        ("lose", (), Outcome.CRASHED, Cause.DEVICE_LOST, "device was lost"),
        ("kill", (), Outcome.CRASHED, Cause.KILLED, "was killed"),
        (
            "overflow",
            ("-fsanitize=undefined", "-static-libubsan"),
            Outcome.FAILED,
            Cause.SANITIZER,
            "integer overflow",
        ),
        (
            "overrun",
            ("-fsanitize=address", "-static-libasan"),
            Outcome.FAILED,
            Cause.SANITIZER,
            "heap-buffer-overflow",
        ),
    ],
)
def test_the_message_opens_with_the_cause(run_faulty, fault, flags, outcome, cause, words):
    attempt = run_faulty(fault, *flags)
    assert (attempt.outcome, attempt.cause) == (outcome, cause)
    assert words in attempt.message.partition("\n")[0]
    assert "Shadow byte" not in attempt.message


def test_a_missing_library_is_named(run_faulty, compile_cpp):
    library = compile_cpp(SOURCE, "-shared", "-fPIC", "-Wl,-soname,libabsent.so")
    attempt = run_faulty("none", "-Wl,--no-as-needed", str(library))
    assert attempt.cause is Cause.MISSING_LIBRARY
    assert attempt.message.startswith("The shared library libabsent.so is missing")


def test_a_binary_for_another_architecture_is_named(make_target, compile_cpp):
    binary = bytearray(compile_cpp(SOURCE, "-g").read_bytes())
    binary[18] = 2  # e_machine: SPARC, which no host emulates by default
    target = make_target({"faulty": bytes(binary)})
    assert run(target, "./faulty")[-1].cause is Cause.WRONG_ARCHITECTURE


@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-rdynamic",)])
def test_a_glibc_backtrace_is_symbolized(run_faulty, flags):
    message = run_faulty("backtrace", *flags).message
    assert f"in upload_weights() at {SOURCE}:{CALL_LINE}\n" in message
    assert "in print_backtrace_and_abort at" in message


def test_a_stripped_binary_is_symbolized_by_its_twin_of_the_same_build_id(make_target, compile_cpp, tmp_path):
    twin, stranger = compile_cpp(SOURCE, "-g"), compile_cpp(SOURCE, "-g", "-no-pie")
    subprocess.run(["strip", twin, "-o", tmp_path / "faulty"], check=True)
    target = make_target({"faulty": tmp_path / "faulty", "a/faulty.debug": stranger, "symbols/faulty": twin})
    message = run(target, "./faulty", "backtrace")[-1].message
    assert f"in upload_weights() at {SOURCE}:{CALL_LINE}\n" in message


@pytest.mark.parametrize(
    ("fault", "flags"), [("backtrace", ()), ("overrun", ("-fsanitize=address", "-static-libasan"))]
)
def test_a_crash_has_one_signature_in_any_process_and_folder(run_faulty, fault, flags):
    one, other = (run_faulty(fault, *flags).message for _ in range(2))
    assert signature(one) == signature(other)


def test_a_sanitizers_raw_frames_are_symbolized(make_target, compile_cpp):
    target = make_target({"faulty": compile_cpp(SOURCE, "-g", "-fsanitize=address", "-static-libasan")})
    [attempt] = run(target, "./faulty", "overrun", env={"ASAN_OPTIONS": "symbolize=0"})
    assert f"in main at {SOURCE}:" in attempt.message


class TestOnAndroid:
    @pytest.fixture(scope="class")
    @staticmethod
    def phone(tmp_path_factory):
        with virtual_phone(tmp_path_factory.mktemp("phone")) as phone:
            yield phone

    @pytest.fixture
    def make_target(self, make_target, phone):
        phone.reset()
        return partial(make_target, rack=phone.rack, facts=Facts(platform="android-x86_64", abis=("x86_64",)))

    def test_logcat_of_the_process_and_its_time_joins_the_log(self, make_target):
        script = """
            echo "01-01 00:00:00.000 $$ $$ I old: same id" >>/data/local/tmp/android/logcat/main
            sh -c 'log a stranger; true'; log -t engine ours; echo printed
        """
        log = sh(make_target(), script).log.decode()
        assert log.startswith("printed\n\n--- logcat ---\n")
        assert log.endswith(": ours\n")
        assert "stranger" not in log
        assert "same id" not in log

    @pytest.mark.parametrize(("speaker", "outcome"), [("log", Outcome.PASSED), ("echo", Outcome.FAILED)])
    def test_the_verdict_can_come_from_logcat(self, make_target, speaker, outcome):
        output = {"source": "logcat", "require": ["^Test_result: PASS$"]}
        assert sh(make_target(), f"{speaker} Test_result: PASS; true", output=output).outcome is outcome

    def test_each_gtest_case_is_judged_by_its_own_logcat_and_memory_kill(self, run_gtest):
        script = "A.says=log_pass;A.silent=print;A.hog=log_kill,kill"
        output = {"source": "logcat", "require": ["^Test_result: PASS$"]}
        says, silent, hog = run_gtest(script, output=output)
        assert (says.outcome, silent.outcome, hog.cause) == ("passed", "failed", Cause.OUT_OF_MEMORY)

    def test_the_crash_entry_of_the_process_is_attached_and_symbolized(self, make_target, compile_cpp):
        binary = compile_cpp(SOURCE, "-g")
        target = make_target({"faulty": binary})
        symbols = subprocess.check_output(["nm", binary], text=True).splitlines()
        address = next(line.split()[0] for line in symbols if "upload_weights" in line)
        script = f"""
            entry() {{
                for line in '*** *** *** *** *** ***' "pid: $1, tid: $1, name: $2" backtrace: \
                    "  #00 pc {address}  $PWD/$2 (BuildId: 00)"
                do sh -c 'log -b crash -p F -t DEBUG "$0"; true' "$line"; done
            }}
            entry $$ faulty; entry $$1 stranger; exec ./faulty segfault
        """
        attempt = sh(target, script)
        assert b"name: faulty" in attempt.log
        assert b"stranger" not in attempt.log
        assert f"in upload_weights() at {SOURCE}:" in attempt.message

    @pytest.mark.parametrize(("victim", "cause"), [("$$", Cause.OUT_OF_MEMORY), ("$$1", Cause.KILLED)])
    def test_a_kill_is_for_memory_only_if_the_log_names_the_process(self, make_target, victim, cause):
        script = f"""log -t lowmemorykiller "Kill 'sh' ({victim}), uid 2000"; kill -KILL $$"""
        assert sh(make_target(), script).cause is cause

    def test_a_closed_kernel_log_leaves_memory_open_unless_logcat_has_a_copy(self, make_target):
        assert "perhaps for memory" in sh(make_target(), "kill -KILL $$").message
        script = 'log -b kernel "Out of memory: Killed process $$ (sh)"; kill -KILL $$'
        assert sh(make_target(), script).cause is Cause.OUT_OF_MEMORY

    def test_an_old_tombstone_of_the_same_id_is_left_out(self, make_target, monkeypatch):
        monkeypatch.setattr(evidence, "_CRASH_ENTRY_WAITS_S", (0,))
        line = "01-01 00:00:00.000 7 7 F DEBUG   : pid: $$, tid: $$, backtrace:"
        attempt = sh(make_target(), f'echo "{line}" >>/data/local/tmp/android/logcat/crash; kill -SEGV $$')
        assert (attempt.outcome, attempt.log) == (Outcome.CRASHED, b"")


def test_a_device_lost_by_number_fails_the_test_that_met_it_and_no_later_one(make_target, misbehaving):
    seen, name = [], b"VK_ERROR_DEVICE_LOST"
    program = misbehaving.read_bytes().replace(name, b"-4".ljust(len(name)))
    target = make_target({"t": program}, check=lambda: seen.append("check"))
    env = {"TESTS": "A.one=pass;A.two=leak,device_lost;A.three=no_leaks"}
    for attempt in execute(
        target, suite_work(("A.one", "A.two", "A.three"), gtest="t", env=env, trace=False)
    ):
        seen.append((attempt.outcome, attempt.cause))
    assert seen == [("passed", None), ("failed", Cause.DEVICE_LOST), "check", ("passed", None)]


def test_rules_for_logcat_apply_to_stdout_on_linux(make_target):
    attempt = sh(make_target(), "echo FATAL", output={"source": "logcat", "forbid": ["FATAL"]})
    assert attempt.outcome is Outcome.FAILED
