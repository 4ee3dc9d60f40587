"""Who gets the blame, with a real gtest program on a real adbd."""

import subprocess
from functools import partial
from itertools import chain, repeat

import pytest

from testrack.agent.batch import execute
from testrack.agent.errors import DisconnectedError
from testrack.agent.execution import loop
from testrack.agent.virtual.rack import virtual_devices
from testrack.core.job_file.job import Metric, OutputRules
from testrack.core.log import LOG_LIMIT_BYTES
from testrack.core.outcomes import Cause
from testrack.core.wire.events import Attempt, Trouble
from testrack.core.wire.work import Order
from tests.agent.work import suite_work

SHORT_TIMEOUT_S = 1.5


def split(events):
    events = list(events)
    attempts = [event for event in events if isinstance(event, Attempt)]
    return attempts, [event.message for event in events if isinstance(event, Trouble)]


def outcomes(attempts):
    return " ".join(attempt.outcome for attempt in attempts)


def listing(make_target, program, **suite):
    (event,) = execute(make_target({"t": program}), suite_work(gtest="t", **suite))
    return event


def test_the_listing_ignores_noise_disabled_tests_and_what_the_filter_leaves_out(make_target, misbehaving):
    script = "A.one=pass;A.DISABLED_x=pass;P/DISABLED_B.x=pass;A.slow=pass;P/T.μs/0=pass"
    env = {"TESTS": script, "AT_START": "imitate", "GTEST_TOTAL_SHARDS": "2", "GTEST_SHARD_INDEX": "1"}
    assert listing(make_target, misbehaving, env=env, filter="-*.slow").tests == ("A.one", "P/T.μs/0")
    assert listing(make_target, misbehaving, env=env, filter="Nothing.*").tests == ()
    flags = ("--gtest_filter=A.*x", "--gtest_also_run_disabled_tests=1")
    assert listing(make_target, misbehaving, env=env, args=flags).tests == ("A.DISABLED_x",)


def test_a_program_that_is_not_gtest_is_one_trouble(make_target):
    trouble = listing(make_target, b"#!/bin/sh\necho A.; echo '  one'")
    assert trouble.blame == "suite"
    assert "without listing its tests" in trouble.message


def test_a_program_for_another_architecture_is_named_as_such(make_target, misbehaving):
    program = bytearray(misbehaving.read_bytes())
    program[18:20] = (183).to_bytes(2, "little")  # e_machine: AArch64
    assert "another architecture" in listing(make_target, bytes(program)).message


def test_a_library_is_found_beside_the_program_and_named_when_missing(make_target, tmp_path):
    (tmp_path / "main.c").write_text("int main() { return 7; }")
    library, program = tmp_path / "libengine.so", tmp_path / "t"
    subprocess.run(["gcc", "-shared", "-xc", "/dev/null", "-o", library], check=True)
    link = ["-Wl,--no-as-needed", f"-L{tmp_path}", "-lengine"]
    subprocess.run(["gcc", tmp_path / "main.c", *link, "-o", program], check=True)
    assert "shared library libengine.so is missing" in listing(make_target, program).message
    (trouble,) = execute(make_target({"t": program, "libengine.so": library}), suite_work(gtest="t"))
    assert "status 7" in trouble.message


def test_each_test_has_its_own_outcome_message_log_and_duration(run_gtest):
    script = "A.one=print,nap;A.two=fail;A.three=skip;A.four=throw;A.five=partial,read;P/T.six/0=bytes"
    attempts, troubles = split(run_gtest(script))
    one, two, three, four, five, six = attempts
    assert (outcomes(attempts), troubles) == ("passed failed skipped failed passed failed", [])
    assert (one.log, five.log) == (b"output of A.one\nand stderr\n", b"no newline")
    assert one.duration_s >= 0.4
    assert "misbehaving_test.cpp:" in two.message.splitlines()[0]
    assert two.message.endswith("wrong answer")
    assert three.message == "needs Int8"
    assert "over budget" in four.message
    assert six.log.endswith(b"caf\xe9\n\0\xff\xce\xbc")
    assert Attempt.model_validate_json(six.model_dump_json()) == six


@pytest.mark.parametrize(
    ("actions", "words"),
    [
        ("segv", "SIGSEGV"),
        ("abort", "SIGABRT"),
        ("kill", "was killed"),
        ("exit", "status 0"),
        ("imitate,segv", "SIGSEGV"),
        ("imitate,exit", "status 0"),
        ("forge,segv", "SIGSEGV"),
        ("forge,exit", "status 0"),
    ],
)
@pytest.mark.parametrize("third", ["A.three", "B.three"])
def test_an_early_end_is_blamed_on_the_open_test_and_the_rest_still_run(run_gtest, actions, words, third):
    attempts, troubles = split(run_gtest(f"A.one=pass;A.two=print,{actions};{third}=pass"))
    assert (outcomes(attempts), troubles) == ("passed crashed passed", [])
    assert words in attempts[1].message
    assert attempts[1].log.startswith(b"output of A.two")


def test_imitated_markers_change_nothing_anywhere(run_gtest):
    places = ["AT_START", "GLOBAL_SET_UP", "SUITE_SET_UP", "SUITE_TEAR_DOWN", "GLOBAL_TEAR_DOWN", "AT_EXIT"]
    script = "Hooked.x=pass;A.one=imitate;A.two=imitate,forge,fail;A.three=fail"
    attempts, troubles = split(run_gtest(script, hooks=dict.fromkeys(places, "imitate")))
    assert (outcomes(attempts), troubles) == ("passed passed failed failed", [])


def test_a_program_that_turns_color_off_is_still_read(run_gtest):
    attempts, troubles = split(
        run_gtest("A.one=partial;A.two=fail;A.x=segv", hooks={"AT_START": "colorless"})
    )
    assert (outcomes(attempts), troubles) == ("passed failed crashed", [])


@pytest.mark.parametrize("actions", ["daemon,deaf,hang", "child,forge,chatter"])
def test_only_the_hanging_test_times_out_and_its_child_is_gone_before_the_next(run_gtest, actions):
    script = f"A.one=pass;A.two=print,{actions};A.three=childless"
    attempts, troubles = split(run_gtest(script, timeout=SHORT_TIMEOUT_S))
    assert (outcomes(attempts), troubles) == ("passed timeout passed", [])
    assert attempts[1].message.startswith("Timed out after 1.5 s.\n")
    assert attempts[1].log.startswith(b"output of A.two")


@pytest.mark.parametrize("style", ["fast", "threadsafe"])
def test_death_tests_run_first_and_look_ordinary(run_gtest, style):
    attempts, troubles = split(
        run_gtest("A.one=pass;BDeathTest.two=death", hooks={"GTEST_DEATH_TEST_STYLE": style})
    )
    assert [attempt.test for attempt in attempts] == ["BDeathTest.two", "A.one"]
    assert (outcomes(attempts), troubles) == ("passed passed", [])


def test_the_timeout_is_for_each_test(run_gtest):
    attempts, _ = split(run_gtest(";".join(f"A.t{n}=nap" for n in range(5)), timeout=SHORT_TIMEOUT_S))
    assert outcomes(attempts).split() == ["passed"] * 5


def test_a_child_that_holds_the_output_open_costs_nothing(run_gtest):
    attempts, troubles = split(run_gtest("A.one=child;A.two=daemon"))
    assert (outcomes(attempts), troubles) == ("passed passed", [])


@pytest.mark.parametrize(
    ("hook", "actions", "expected", "message", "trouble"),
    [
        (
            "GLOBAL_SET_UP",
            "skip",
            "skipped skipped skipped",
            "Skipped in the global set-up: needs Int8",
            None,
        ),
        ("GLOBAL_SET_UP", "fatal", "failed failed failed", "no GPU memory", None),
        ("GLOBAL_SET_UP", "fail", "passed passed passed", "", "wrong answer"),
        ("GLOBAL_SET_UP", "segv", "not_run not_run not_run", "in the global set-up", "SIGSEGV"),
        ("AT_START", "exit", "not_run not_run not_run", "during start-up", "status 0"),
        ("AT_START", "hang", "not_run not_run not_run", "during start-up", "timed out"),
        ("SUITE_SET_UP", "fatal", "failed failed passed", "no GPU memory", None),
        ("SUITE_SET_UP", "skip", "skipped skipped passed", "needs Int8", None),
        ("SUITE_SET_UP", "abort", "not_run not_run passed", "in the set-up of Hooked", "SIGABRT"),
        ("SUITE_TEAR_DOWN", "fail", "passed passed passed", "", "in the tear-down of Hooked"),
        ("SUITE_TEAR_DOWN", "segv", "passed passed passed", "", "in the tear-down of Hooked"),
        ("GLOBAL_TEAR_DOWN", "fatal", "passed passed passed", "", "no GPU memory"),
        ("GLOBAL_TEAR_DOWN", "exit", "passed passed passed", "", "status 0"),
        ("AT_EXIT", "segv", "passed passed passed", "", "SIGSEGV"),
        ("AT_EXIT", "hang", "passed passed passed", "", "timed out"),
    ],
)
def test_what_goes_wrong_outside_tests(run_gtest, monkeypatch, hook, actions, expected, message, trouble):
    monkeypatch.setattr(loop, "MIN_OUTSIDE_TIMEOUT_S", 0)
    script = "Hooked.one=pass;Hooked.two=pass;B.three=pass"
    timeout = SHORT_TIMEOUT_S if actions == "hang" else 60
    attempts, troubles = split(run_gtest(script, hooks={hook: actions}, timeout=timeout))
    assert outcomes(attempts) == expected
    assert message in attempts[0].message
    assert [trouble in each for each in troubles] == ([True] if trouble else [])


def test_a_failed_tear_down_is_not_hidden_by_a_failed_test(run_gtest):
    attempts, (trouble,) = split(run_gtest("Hooked.one=fail", hooks={"SUITE_TEAR_DOWN": "fatal"}))
    assert outcomes(attempts) == "failed"
    assert "no GPU memory" in trouble


def test_an_unknown_flag_runs_nothing_and_passes_nothing(run_gtest):
    attempts, troubles = split(run_gtest("A.one=pass", args=("--gtest_colour=no",)))
    assert (outcomes(attempts), len(troubles)) == ("not_run", 1)


def test_a_test_that_the_program_lacks_is_not_run(run_gtest):
    attempts, troubles = split(run_gtest("A.one=pass;A.other=segv", only=("A.one", "A.gone")))
    assert (outcomes(attempts), troubles) == ("passed not_run", [])


def test_flags_that_would_hide_or_drop_tests_are_overruled(run_gtest):
    args = ("--gtest_brief=1", "--gtest_repeat=3", "--gtest_filter=A.one")
    attempts, troubles = split(run_gtest("A.one=fail;A.two=pass", args=args, hooks={"GTEST_FAIL_FAST": "1"}))
    assert (outcomes(attempts), troubles) == ("failed passed", [])


def test_names_with_metacharacters_select_only_their_own_result(make_target, misbehaving):
    wanted = ("A.a-b", "A.x:y", "A.*", "A.it's $x <|y|>")
    target = make_target({"t": misbehaving})
    suite = {"gtest": "t", "env": {"TESTS": "A.a_b=fail;" + ";".join(f"{n}=pass" for n in wanted)}}
    (listed,) = execute(target, suite_work(**suite))
    attempts, troubles = split(execute(target, suite_work(wanted, catalog=listed.catalog, **suite)))
    assert {(attempt.test, attempt.outcome) for attempt in attempts} == {(name, "passed") for name in wanted}
    assert (len(attempts), troubles) == (4, [])


def test_a_batch_may_be_too_long_for_one_filter(make_target, misbehaving):
    target, suite = make_target({"t": misbehaving}), {"gtest": "t", "env": {"MANY": "2000"}}
    (listed,) = execute(target, suite_work(**suite))
    attempts, troubles = split(execute(target, suite_work(listed.tests, **suite)))
    assert [(attempt.test, attempt.outcome) for attempt in attempts] == [(n, "passed") for n in listed.tests]
    assert (len(attempts), troubles) == (2000, [])


def test_a_flood_is_capped_to_its_head_and_tail(run_gtest):
    (flood, after), _ = split(run_gtest("A.one=print,flood,fail;A.two=pass"))
    assert flood.log.startswith(b"output of A.one")
    assert flood.message.endswith("wrong answer")
    assert len(flood.log) < LOG_LIMIT_BYTES + 100
    assert (after.outcome, after.log) == ("passed", b"")


def test_output_rules_and_metrics_apply_to_each_test(run_gtest):
    rules = {"output": OutputRules(forbid=("no newline",)), "metrics": {"n": Metric(pattern=r"A\.t(\d)")}}
    attempts, troubles = split(run_gtest("A.t1=print;A.t2=partial;A.t3=print", **rules))
    assert (outcomes(attempts), troubles) == ("passed failed passed", [])
    assert [attempt.metrics for attempt in attempts] == [{"n": 1}, {}, {"n": 3}]


def test_forbidden_output_outside_tests_is_an_error_but_gtests_own_lines_are_not(run_gtest):
    rules = OutputRules(forbid=("stderr", "FAILED", "secret"))
    attempts, (trouble,) = split(run_gtest("A.secret=fail", hooks={"GLOBAL_SET_UP": "print"}, output=rules))
    assert outcomes(attempts) == "failed"
    assert trouble.endswith("pattern stderr: and stderr\nIt was printed in the global set-up.")


@pytest.mark.parametrize("second", ["pass", "fail"])
def test_a_sanitizers_report_counts_wherever_it_is_and_whatever_the_status(run_gtest, second):
    attempts, (trouble,) = split(run_gtest(f"A.one=sanitizer;A.two={second}", hooks={"AT_EXIT": "sanitizer"}))
    assert (attempts[0].outcome, attempts[0].cause) == ("failed", Cause.SANITIZER)
    assert trouble.startswith("UndefinedBehaviorSanitizer reports: signed integer overflow.\nIt was printed")


def test_each_test_gets_only_the_files_that_it_wrote(run_gtest, tmp_path):
    attempts, _ = split(run_gtest("A.one=write_name;A.two=pass;A.three=write_name,segv", pull=("out.txt",)))
    contents = [
        [(tmp_path / "blobs" / blob).read_text() for blob in each.files.values()] for each in attempts
    ]
    assert contents == [["A.one"], [], ["A.three"]]


@pytest.mark.parametrize("actions", ["device_lost", "device_lost,abort"])
def test_the_device_is_checked_after_it_was_lost_and_before_the_next_test(run_gtest, actions):
    seen = []
    events = run_gtest(
        f"A.one=leak,{actions};A.two=no_leaks", trace=False, target={"check": lambda: seen.append("check")}
    )
    for attempt in events:
        seen.append(attempt.cause or attempt.outcome)
    assert seen == [Cause.DEVICE_LOST, "check", "passed"]


def test_an_order_to_stop_ends_the_running_test(run_gtest):
    attempts = []
    target = {"order": lambda: Order.STOP if attempts else Order.CONTINUE}
    for attempt in run_gtest("A.one=pass;A.two=hang;A.three=pass", target=target):
        attempts.append(attempt)
    assert outcomes(attempts) == "passed"


def test_an_order_to_yield_lets_the_running_test_end(run_gtest):
    orders = chain([Order.CONTINUE] * 2, repeat(Order.YIELD))
    attempts, troubles = split(run_gtest("A.one=nap;A.two=hang", target={"order": partial(next, orders)}))
    assert (outcomes(attempts), troubles) == ("passed", [])


def test_a_failed_tear_down_counts_though_its_process_is_left_early(run_gtest):
    script = "Hooked.one=pass;A.two=device_lost;A.three=pass"
    attempts, (trouble,) = split(run_gtest(script, hooks={"SUITE_TEAR_DOWN": "fatal"}, trace=False))
    assert outcomes(attempts) == "passed failed passed"
    assert "no GPU memory" in trouble


def test_markers_without_end_do_not_put_the_deadline_off_forever(run_gtest, monkeypatch):
    monkeypatch.setattr(loop, "_SPARE_STEPS", 10)
    monkeypatch.setattr(loop, "MIN_OUTSIDE_TIMEOUT_S", 0)
    (attempt,), troubles = split(run_gtest("A.one=forge_forever", timeout=SHORT_TIMEOUT_S))
    assert "timed out" in " ".join([attempt.message, *troubles]).lower()


def test_a_test_that_redirects_stdout_is_not_blamed_for_a_later_hang(run_gtest):
    attempts, troubles = split(run_gtest("A.one=silence;A.two=hang", timeout=SHORT_TIMEOUT_S))
    assert (outcomes(attempts), troubles) == ("passed timeout", [])


def test_a_test_that_ends_its_own_marker_and_redirects_stdout_has_one_result(run_gtest):
    attempts, _ = split(run_gtest("A.one=forge,silence;A.two=segv"))
    assert outcomes(attempts) == "passed crashed"


def test_a_crash_of_a_silent_program_counts_though_no_test_crashes_alone(run_gtest):
    events = run_gtest("A.one=leak;A.two=dies_of_leaks", hooks={"AT_START": "no_printer"})
    attempts, (trouble,) = split(events)
    assert outcomes(attempts) == "passed passed"
    assert "SIGABRT" in trouble


@pytest.mark.parametrize("ending", ["exit", "segv"])
def test_a_test_cannot_pass_another_that_never_runs(run_gtest, ending):
    script = f"A.one=pass;A.two=forge_next,{ending};A.three=fail;A.four=pass"
    attempts, troubles = split(run_gtest(script))
    assert (outcomes(attempts), troubles) == ("passed crashed failed passed", [])


@pytest.mark.parametrize("hook", ["logger", "logger,own_report"])
def test_a_thread_that_prints_changes_no_outcome(make_target, misbehaving, hook):
    target = make_target({"t": misbehaving})
    suite = {"gtest": "t", "env": {"MANY": "900", "TESTS": "A.a=fail;A.b=skip", "AT_START": hook}}
    names = ["A.a", "A.b", *(f"Combos_add/Generated.{'n' * 80}/{n}" for n in range(900))]
    attempts, troubles = split(execute(target, suite_work(names, **suite)))
    expected = dict.fromkeys(names, "passed") | {"A.a": "failed", "A.b": "skipped"}
    assert ({attempt.test: attempt.outcome for attempt in attempts}, troubles) == (expected, [])


def test_a_failure_with_a_long_parameter_keeps_its_assertion(run_gtest):
    attempts, troubles = split(run_gtest("P/T.a/0=fail;P/T.a/1=pass", hooks={"LONG": "200000"}))
    assert (outcomes(attempts), troubles) == ("failed passed", [])
    assert attempts[0].message.endswith("wrong answer")


@pytest.mark.parametrize("hook", ["own_report", "own_filter", "no_printer"])
def test_a_main_that_changes_gtests_settings_still_gets_each_outcome(make_target, misbehaving, hook):
    target = make_target({"t": misbehaving})
    suite = {
        "gtest": "t",
        "env": {"TESTS": "A.one=pass;A.two=fail;A.three=skip;A.four=segv", "AT_START": hook},
    }
    (listed,) = execute(target, suite_work(**suite))
    attempts, _ = split(execute(target, suite_work(listed.tests, **suite)))
    expected = {"A.one": "passed", "A.two": "failed", "A.three": "skipped", "A.four": "crashed"}
    assert {attempt.test: attempt.outcome for attempt in attempts} == expected


def test_the_failure_of_a_test_that_ran_unasked_is_not_dropped(run_gtest):
    attempts, (trouble,) = split(
        run_gtest("A.one=pass;A.two=fail", only=["A.one"], hooks={"AT_START": "own_filter"})
    )
    assert outcomes(attempts) == "passed"
    assert trouble.startswith("A.two failed, and the program ran it without being asked to")


def test_finished_tests_and_faults_survive_a_lost_device(run_gtest, tmp_path):
    script, hooks = "Hooked.one=pass;A.two=pass;A.three=hang;A.four=pass", {"SUITE_TEAR_DOWN": "fatal"}
    with virtual_devices({"swiftshader": 1}, tmp_path) as rack:
        events = run_gtest(script, hooks=hooks, target={"rack": rack})
        assert outcomes([next(events), next(events)]) == "passed passed"
        rack.devices[0].service.kill()
        lost, trouble = next(events), next(events)
        with pytest.raises(DisconnectedError):
            next(events)
    assert "in the tear-down of Hooked" in trouble.message
    assert (lost.test, lost.outcome, lost.cause) == ("A.three", "not_run", Cause.DISCONNECTED)
