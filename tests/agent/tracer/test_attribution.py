"""Each test of each kind of suite gets its own use of the GPU."""

import pytest

from testrack.agent.tracer.building import TracerError
from testrack.core.outcomes import Cause
from tests.agent.execution.test_frameworks import ARGS, FLAGS, SOURCE
from tests.agent.plugin.test_suite import NO_OTHER_PLUGINS
from tests.agent.tracer.stage import GPU, faking

ON_BOTH_TRANSPORTS = pytest.mark.parametrize("transport_name", ["swiftshader", "direct"])
LOSE = "@device set:LOST:1 dispatch:b submit"


def uses(attempts):
    return [(each.gpu_use.seen, *each.gpu_use.shaders) for each in attempts]


@ON_BOTH_TRANSPORTS
def test_tests_of_one_process_are_told_apart_and_their_logs_are_untouched(run_script):
    script = (
        "A.before=print;A.work=partial,@dispatch:a again submit,print;A.device=@allocate:4096;A.after=pass;"
        "A.captures=capture,@dispatch:b submit,captured_nothing;A.dies=death,@dispatch:c submit"
    )
    attempts, troubles = run_script(script)
    assert uses(attempts) == [
        ("nothing",),
        ("work", "a.spv"),
        ("device",),
        ("nothing",),
        ("work", "b.spv"),
        ("work", "c.spv"),
    ]
    assert [each.gpu_use.has_instance for each in attempts] == [False, *[True] * 5]
    assert (
        attempts[1].gpu_use.dispatches,
        attempts[1].gpu_use.gpus,
        attempts[2].gpu_use.peak_memory_bytes,
    ) == (2, (GPU,), 4096)
    plain, _ = run_script(script, trace=False)
    assert [(each.outcome, each.log) for each in attempts] == [("passed", each.log) for each in plain]
    assert (troubles, uses(plain)) == ([], [("unobserved",)] * 6)
    assert "remove `trace: false`" in plain[0].gpu_use.reason


@pytest.mark.parametrize("tests", [["one", "two", "three"], ["two"]])
@pytest.mark.parametrize("framework", FLAGS)
def test_the_other_frameworks_tests_are_told_apart(run_suite, compile_cpp, framework, tests):
    files = {"t": compile_cpp(SOURCE, *FLAGS[framework], "-pthread")}
    env = {"TESTS": "one=pass;two=@dispatch:a submit;three=pass"}
    attempts, _ = run_suite(tests, files=files, env=env, args=ARGS.get(framework, []), **{framework: "t"})
    assert uses(attempts.values()) == [("work", "a.spv") if test == "two" else ("nothing",) for test in tests]


@pytest.mark.parametrize("script", ["A.one=pass;Hooked.two=pass;B.three=pass", "Hooked.two=pass"])
def test_work_in_a_set_up_or_a_tear_down_is_no_tests_own(run_script, script):
    hooks = {"SUITE_SET_UP": "@dispatch:a submit", "GLOBAL_TEAR_DOWN": "@dispatch:b submit"}
    attempts, troubles = run_script(script, hooks)
    assert (uses(attempts), troubles) == ([("nothing",)] * len(attempts), [])
    expected = [(), ("a.spv",), ("a.spv", "b.spv")]
    assert [each.gpu_use.set_up_shaders for each in attempts] == expected[-len(attempts) :]


def test_shaders_that_were_loaded_and_not_run_are_kept_apart(run_script):
    script = "A.one=@pipeline:a dispatch:b submit;A.two=pass;Hooked.three=pass"
    attempts, _ = run_script(script, {"SUITE_SET_UP": "@pipeline:c"})
    assert [each.gpu_use.only_loaded for each in attempts] == [("a.spv",), (), ("c.spv",)]
    assert uses(attempts) == [("work", "b.spv"), ("nothing",), ("nothing",)]


def test_work_on_another_gpu_fails_its_test_or_else_the_suite(run_script):
    (one, two), troubles = run_script(
        "A.one=@fill submit;A.two=pass", {"GLOBAL_SET_UP": "@fill submit"}, gpu="Mali"
    )
    assert (one.cause, two.outcome) == (Cause.OTHER_GPU, "passed")
    assert [f"to {GPU}, and this device's GPU is Mali" in each for each in troubles] == [True]


def test_tests_whose_markers_were_swallowed_are_unobserved_or_run_alone(run_script):
    script = "A.one=silence;A.two=@dispatch:a submit;A.three=pass;A.four=fail"
    attempts, troubles = run_script(script, uses_gpu=["A.two"])
    assert (uses(attempts), troubles) == (
        [("nothing",), ("work", "a.spv"), ("nothing",), ("unobserved",)],
        [],
    )
    attempts, troubles = run_script(f"A.first=@fill submit;{script}", gpu="Mali")
    assert (uses(attempts), len(troubles)) == ([("work",), *[("unobserved",)] * 4], 1)
    assert "stdout" in attempts[3].gpu_use.reason


def test_uses_gpu_fails_the_tests_that_it_names_and_that_did_no_work(run_script):
    attempts, _ = run_script("A.one=@fill submit;A.two=@begin submit;B.three=pass", uses_gpu=["A.*"])
    assert [each.cause for each in attempts] == [None, Cause.NO_GPU_WORK, None]


def test_a_host_that_cannot_build_the_tracer_fails_no_test(run_script, monkeypatch):
    def fail():
        raise TracerError("there is no compiler")

    monkeypatch.setattr("testrack.agent.tracer.installing.built_for_host", fail)
    (attempt,), _ = run_script("A.one=pass")
    assert (attempt.outcome, attempt.gpu_use.reason) == ("passed", "there is no compiler")
    with pytest.raises(TracerError, match="asks for `uses_gpu`, but there is no compiler"):
        run_script("A.one=pass", uses_gpu=True)


def test_a_crash_and_a_hang_keep_the_shaders_that_were_submitted_last(run_script):
    script = "A.one=@dispatch:a submit dispatch:b submit fill submit,segv;A.two=pass"
    (crashed, after), _ = run_script(script)
    (hung,), _ = run_script("A.one=@dispatch:c submit,hang", timeout="2s")
    assert [each.gpu_use.last_submitted for each in (crashed, after, hung)] == [("b.spv",), (), ("c.spv",)]


def test_a_lost_device_is_known_from_the_call_and_ends_the_process(run_script):
    script = f"A.talks=device_lost,leak;A.shares=no_leaks;A.loses={LOSE},fail;A.fresh=no_leaks;"
    script += f"A.ignores=leak,{LOSE};A.fresh_too=no_leaks"
    attempts, troubles = run_script(script, faking("vkQueueWaitIdle"))
    assert [(each.outcome, each.cause) for each in attempts] == [
        ("failed", None), ("failed", None), ("failed", Cause.DEVICE_LOST), *[("passed", None)] * 3
    ]  # fmt: skip
    assert "device was lost" in attempts[2].message
    assert [each.test for each in attempts if each.gpu_use.is_device_lost] == ["A.loses", "A.ignores"]
    assert (attempts[2].gpu_use.last_submitted, troubles) == (("b.spv",), [])


def test_a_command_answers_for_its_cases(run_suite):
    command = ["sh", "-c", "./scenes 'dispatch:a submit'; echo '{\"name\": \"row\"}'"]
    attempts, _ = run_suite(["t"], command=command, cases={"json_name": "name"}, uses_gpu=True)
    row, own = attempts.values()
    assert (row.gpu_use, row.outcome, own.outcome, uses([own])) == (
        None,
        "passed",
        "passed",
        [("work", "a.spv")],
    )


PYTHON = b"""
import ctypes, ctypes.util, os, pytest, subprocess
ctypes.util.find_library("vulkan")
def play(scene): ctypes.CDLL("./scenes.so").play(scene)
def test_plain(device): device.run("true")
def test_on_device(device): [device.run(["./scenes", f"dispatch:{name} submit"]) for name in "ab"]
def test_hides_on_device(device): device.run(["./scenes", "unset:XDG_CONFIG_DIRS device"])
def test_in_process(capfd): play(b"dispatch:c submit"); assert capfd.readouterr() == ("", "")
@pytest.fixture(scope="module")
def shared(): play(b"dispatch:a submit")
def test_shares(shared): play(b"dispatch:b submit")
def test_hides_in_child(): subprocess.run(["/bin/true"], env={})
def test_loses(): play(b"set:LOST:1 dispatch:a submit"); assert False
def test_fresh(): assert ctypes.CDLL(None).getenv(b"LOST") == 0
def test_crashes(): play(b"dispatch:b submit"); os.abort()
"""


@ON_BOTH_TRANSPORTS
def test_pytest_is_watched_on_the_device_and_in_its_own_process(run_suite):
    expected = {
        "plain": ("nothing",),
        "on_device": ("work", "a.spv", "b.spv"),
        "hides_on_device": ("unobserved",),
        "in_process": ("work", "c.spv"),
        "shares": ("work", "a.spv", "b.spv"),
        "hides_in_child": ("unobserved",),
        "loses": ("work", "a.spv"),
        "fresh": ("nothing",),
        "crashes": ("work", "b.spv"),
    }
    tests = [f"t/test_it.py::test_{name}" for name in expected]
    env = NO_OTHER_PLUGINS | faking("vkQueueWaitIdle")
    attempts, troubles = run_suite(tests, files={"t/test_it.py": PYTHON}, pytest="t", env=env)
    attempts = dict(zip(expected, attempts.values(), strict=True))
    assert (dict(zip(expected, uses(attempts.values()), strict=True)), troubles) == (expected, [])
    assert [attempts[name].gpu_use.set_up_shaders for name in ("in_process", "shares")] == [(), ("a.spv",)]
    assert [name for name, each in attempts.items() if each.outcome != "passed"] == ["loses", "crashes"]
    assert (attempts["loses"].cause, attempts["crashes"].gpu_use.last_submitted) == (
        Cause.DEVICE_LOST,
        ("b.spv",),
    )
