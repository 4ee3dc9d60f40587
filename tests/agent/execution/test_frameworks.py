"""Catch2, doctest and Google Benchmark programs on a real adbd, and what holds for gtest's too."""

import random
import subprocess
from pathlib import Path

import pytest

from testrack.agent.batch import execute
from testrack.core.outcomes import AttemptRole
from testrack.core.wire.events import Attempt, Trouble
from tests.agent.work import suite_work

SOURCE = Path(__file__).with_name("scripted_test.cpp")
IS_CATCH2_2 = b"/" in subprocess.check_output(["g++", "-print-file-name=libCatch2WithMain.a"])
CATCH2_LIBRARIES = ["-lCatch2WithMain"] if IS_CATCH2_2 else ["-lCatch2Main", "-lCatch2"]
FLAGS = {
    "catch2": ["-DCATCH2", "-Wl,--wrap=main", *CATCH2_LIBRARIES],
    "doctest": ["-DDOCTEST"],
    "benchmark": ["-DGOOGLE_BENCHMARK", "-lbenchmark"],
}
ARGS = {"benchmark": ["--benchmark_min_time=0.001"]}
XML = pytest.mark.parametrize("framework", ["catch2", "doctest"])
NEW = pytest.mark.parametrize("framework", FLAGS)


@pytest.fixture
def program(framework, compile_cpp, misbehaving):
    return compile_cpp(SOURCE, *FLAGS[framework], "-pthread") if framework in FLAGS else misbehaving


@pytest.fixture
def run(make_target, framework, program):
    """Lists the tests of a script, and runs them or those in `only`. Gives the attempts and the troubles."""

    def run(script, *, only=None, hooks=None, args=(), echo=len, **keys):
        target = make_target({"t": program}, echo=echo)
        keys |= {framework: "t", "env": {"TESTS": script, **(hooks or {})}}
        keys["args"] = [*ARGS.get(framework, ()), *args]
        (listed,) = execute(target, suite_work(**keys))
        if isinstance(listed, Trouble):
            return [], [listed.message]
        events = list(execute(target, suite_work(only or listed.tests, catalog=listed.catalog, **keys)))
        attempts = [event for event in events if isinstance(event, Attempt)]
        return attempts, [event.message for event in events if isinstance(event, Trouble)]

    return run


def outcomes(attempts):
    planned = [attempt for attempt in attempts if attempt.role is AttemptRole.PLANNED]
    assert len({attempt.test for attempt in planned}) == len(planned)
    return {attempt.test: attempt.outcome for attempt in planned}


@XML
def test_each_case_has_its_outcome_message_and_log(run):
    script = "one=print,stream,check;two=print,fail;three=throw;four=sections;five=partial"
    (one, two, three, four, five), troubles = run(script)
    assert [each.outcome for each in (one, two, three, four, five)] == ["passed", *["failed"] * 3, "passed"]
    assert (one.log, troubles) == (b"output of one\nand stderr\nstreamed <by> one\n", [])
    assert two.log.startswith(b"output of two\n")
    assert all(words in two.message for words in ("scripted_test.cpp:", "CHECK failed", "wrong answer <&>"))
    assert "over budget" in three.message
    assert "in bad" in four.message


@XML
@pytest.mark.parametrize("only", [["two"], ["one", "two"]])
def test_a_verbose_run_shows_the_logs_and_no_markup(run, only):
    shown = []
    attempts, _ = run("one=print;two=print,stream,fail", only=only, echo=shown.append, retries=0)
    story = [f"[running] {each.test}\n{each.log.decode()}[{each.outcome}] {each.test}\n" for each in attempts]
    assert b"".join(shown).decode() == "".join(story)
    assert "CHECK failed" in story[-1]


@XML
def test_expected_failures_pass_unless_they_crash_or_do_not_fail(run):
    script = "may=may_fail,fail;needs not=may_fail;must=should_fail,fail"
    script += ";did not=should_fail,check;dies=may_fail,segv"
    attempts, troubles = run(script)
    expected = {
        "may": "passed",
        "needs not": "passed",
        "must": "passed",
        "did not": "failed",
        "dies": "crashed",
    }
    assert (outcomes(attempts), troubles) == (expected, [])
    assert attempts[3].message == "It is marked to fail, and did not."


@pytest.mark.parametrize("framework", ["doctest"])
def test_a_doctest_that_is_marked_to_skip_is_skipped(run):
    attempts, troubles = run("one=disabled,fail;two=pass;t*=disabled,fail")
    assert (outcomes(attempts), troubles) == ({"one": "skipped", "two": "passed", "t*": "skipped"}, [])
    assert outcomes(run("one=disabled,fail", args=["--no-skip"])[0]) == {"one": "failed"}


@pytest.mark.parametrize("framework", ["catch2"])
def test_catch2s_hidden_tests_run_only_when_a_tag_asks_for_them(run):
    script = "add*=pass;add slowly=hidden,segv;other=pass"
    assert outcomes(run(script)[0]) == {"add*": "passed", "other": "passed"}
    assert outcomes(run(script, args=["[slow]", "--abort", "-r", "junit"])[0]) == {"add slowly": "crashed"}


@pytest.mark.parametrize("framework", ["catch2"])
@pytest.mark.parametrize("pattern", ["add*", "add*,none"])
def test_a_pattern_among_catch2s_arguments_brings_no_test_into_anothers_process(run, pattern):
    attempts, troubles = run("add one=segv;add two=pass;other=fail", args=[pattern, "-v", "high"])
    assert (outcomes(attempts), troubles) == ({"add one": "crashed", "add two": "passed"}, [])


@pytest.mark.parametrize("framework", ["doctest"])
def test_a_doctest_is_not_skipped_for_a_namesake_that_is_filtered_out(run):
    attempts, troubles = run("add=pass;add=gpu,fail;mul=gpu", args=["--test-suite=gpu"])
    assert (outcomes(attempts), troubles) == ({"add": "failed", "mul": "passed"}, [])


@pytest.mark.parametrize("framework", ["doctest"])
def test_doctests_names_are_compared_as_bytes(run):
    attempts, troubles = run("Ü=pass;ü=fail;a\x01b=fail")
    assert (outcomes(attempts), troubles) == ({"Ü": "passed", "ü": "failed", r"a\x01b": "failed"}, [])


@XML
@pytest.mark.parametrize("only", [["one"], ["one", "two"]])
def test_a_child_may_die_by_the_signal_handler_that_it_inherits(run, only):
    attempts, troubles = run("one=child_aborts;two=child_aborts,fail", only=only)
    assert ([each.outcome for each in attempts], troubles) == (["passed", "failed"][: len(only)], [])
    assert not any("SIGABRT" in each.message for each in attempts)


@pytest.mark.parametrize("framework", ["catch2", "benchmark"])
def test_an_address_that_is_printed_at_start_up_is_not_listed(run):
    attempts, troubles = run("one=pass", hooks={"AT_START": "address"})
    assert (outcomes(attempts), troubles) == ({"one": "passed"}, [])


@NEW
@pytest.mark.parametrize(
    ("actions", "outcome", "words"),
    [
        ("segv", "crashed", "SIGSEGV"),
        ("kill", "crashed", "was killed"),
        ("exit", "crashed", "ended in this test"),
        ("hang", "timeout", "Timed out after 1.5 s"),
        ("imitate,abort", "crashed", "SIGABRT"),
        ("imitate,exit", "crashed", "ended in this test"),
    ],
)
def test_an_early_end_is_blamed_on_its_case_and_the_rest_still_run(run, actions, outcome, words):
    attempts, troubles = run(
        f"one=pass;two=print,{actions};three=fail", timeout=1.5 if actions == "hang" else 60
    )
    assert (outcomes(attempts), troubles) == ({"one": "passed", "two": outcome, "three": "failed"}, [])
    two = next(attempt for attempt in attempts if attempt.test == "two")
    assert words in two.message
    assert b"output of two" in two.log


@NEW
def test_a_name_selects_only_its_own_case(run):
    names = ["a, b", "a", "add*", "*", "a?", "[tag] ~not", 'say "hi" \\ <μ>', "-dash", "exclude:x", "f(1)|^$"]
    script = ";".join(["add=segv", "ab=segv", "a- b=segv", *(f"{name}=pass" for name in names)])
    attempts, troubles = run(script, only=names)
    assert (outcomes(attempts), troubles) == (dict.fromkeys(names, "passed"), [])


@pytest.mark.parametrize("framework", ["gtest", "doctest", "benchmark"])
def test_cases_with_one_name_have_a_result_each(run):
    script = "A.add=pass;A.add=fail;A.other=pass"
    assert outcomes(run(script)[0]) == {"A.add": "passed", "A.add #2": "failed", "A.other": "passed"}
    for only, outcome in (("A.add", "passed"), ("A.add #2", "failed")):
        attempts, troubles = run(script, only=[only])
        assert (outcomes(attempts), troubles) == ({only: outcome}, [])


@NEW
@pytest.mark.parametrize(("actions", "words"), [("segv", "SIGSEGV"), ("exit_3", "status 3")])
def test_a_bad_exit_keeps_the_results_and_is_an_error(run, make_target, framework, program, actions, words):
    keys = {framework: "t", "env": {"TESTS": "one=pass", "AT_EXIT": actions}, "args": ARGS.get(framework, [])}
    attempt, trouble = execute(make_target({"t": program}), suite_work(["one"], **keys))
    assert attempt.outcome == "passed"
    assert words in trouble.message


@NEW
def test_another_frameworks_program_is_one_error(make_target, framework, misbehaving):
    (trouble,) = execute(
        make_target({"t": misbehaving}), suite_work(**{framework: "t"}, env={"TESTS": "A.a=pass"})
    )
    assert "without listing its tests" in trouble.message


@XML
def test_a_polluter_keeps_the_comma_in_its_name(run):
    attempts, _ = run("a=pass;leaks, a lot=leak;b=pass;victim=no_leaks", reruns=1)
    assert [attempt.polluters for attempt in attempts if attempt.polluter] == [("leaks, a lot",)]


@XML
def test_rules_see_each_cases_own_output_though_the_framework_does_not_flush_it(run):
    attempts, troubles = run("one=buffer;two=pass;three=buffer", output={"forbid": "buffered by one"})
    assert (outcomes(attempts), troubles) == ({"one": "failed", "two": "passed", "three": "passed"}, [])


@pytest.mark.parametrize("framework", ["benchmark"])
def test_a_benchmark_has_its_times_and_counters_unless_it_skips_with_an_error(run):
    (fast, broken), troubles = run("fast/8=count;broken=fail", args=["--benchmark_repetitions=2"])
    assert (fast.outcome, fast.metrics.keys(), troubles) == (
        "passed",
        {"real_time", "cpu_time", "bytes moved"},
        [],
    )
    assert fast.metrics["bytes moved"] == 42
    assert (broken.outcome, broken.message, broken.metrics) == ("failed", "SkipWithError: wrong answer", {})


@pytest.mark.parametrize("framework", ["benchmark"])
def test_a_counter_may_be_named_like_a_field_of_the_report(run):
    (attempt,), _ = run("one=odd_counters")
    assert (attempt.outcome, attempt.metrics["rms"], attempt.metrics["skipped"]) == ("passed", 1, 2)


@pytest.mark.parametrize("framework", ["gtest", "catch2", "doctest"])
@pytest.mark.parametrize("seed", range(3))
def test_outcomes_equal_those_of_each_case_alone(run, framework, program, seed):
    draw = random.Random(seed)
    noise = ["print", "partial", "imitate", "silence", "pass", "pass"]
    endings = ["pass"] * 12 + ["fail", "fail", "throw", "segv", "abort"]
    tests = {f"A.t{n}": f"{draw.choice(noise)},{draw.choice(endings)}" for n in range(30)}
    env = {"TESTS": ";".join(f"{name}={actions}" for name, actions in tests.items()), "AT_START": "logger"}
    select = {"gtest": "--gtest_filter={}", "catch2": "{}", "doctest": "-tc={}"}[framework]

    def alone(name):
        status = subprocess.run(
            [program, select.format(name)], env=env, capture_output=True, timeout=60
        ).returncode
        return "crashed" if status < 0 else "failed" if status else "passed"

    attempts, troubles = run(env["TESTS"], hooks=env)
    found = outcomes(attempts)
    assert [(name, tests[name], found[name]) for name in tests if found[name] != alone(name)] == []
    assert troubles == []
