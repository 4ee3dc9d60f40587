import struct

import pytest

from testrack.agent.errors import DisconnectedError
from testrack.agent.virtual.rack import virtual_devices
from testrack.core.outcomes import Cause, Outcome
from testrack.core.wire.work import Order
from tests.agent.execution.commands import run, runner, sh

LOGITS = struct.pack("3f", 1, 2, 3)


def test_each_point_of_the_matrix_that_passes_the_filter_is_a_test(make_target):
    attempts = run(
        make_target(),
        "sh",
        "-c",
        'print -r -- "$0 $MODEL"',
        args=["<|x|> '$a'"],
        env={"MODEL": "{model}"},
        matrix={"model": ["a", "b", "c"]},
        filter="-*=b]",
    )
    assert [(attempt.test, attempt.outcome, attempt.log) for attempt in attempts] == [
        ("t[model=a]", Outcome.PASSED, b"<|x|> '$a' a\n"),
        ("t[model=c]", Outcome.PASSED, b"<|x|> '$a' c\n"),
    ]


def test_a_failure_gives_its_status_and_last_lines(make_target):
    attempt = sh(make_target(), r"seq 100; printf 'bad \377\n' >&2; exit 3")
    assert attempt.outcome is Outcome.FAILED
    assert attempt.message.startswith("Exit status 3.\n82\n")
    assert attempt.message.endswith("100\nbad \ufffd")
    assert attempt.log.endswith(b"bad \xff\n")


def test_a_timeout_carries_the_output_so_far(make_target):
    attempt = sh(make_target(), "echo loading; sleep 100", timeout=1.5)
    assert (attempt.outcome, attempt.message) == (Outcome.TIMEOUT, "Timed out after 1.5 s.\nloading")


def test_patterns_see_output_that_the_log_drops(make_target):
    attempt = sh(make_target(), "seq 200000; echo Validation Error; seq 200000", output={"forbid": ["Error"]})
    assert attempt.outcome is Outcome.FAILED
    assert b"Error" not in attempt.log


def test_a_metric_that_was_never_printed_is_named(make_target):
    attempt = sh(
        make_target(),
        "echo took 3",
        metrics={"time": {"pattern": r"took (\d)"}, "rate": {"json_key": "rate"}},
    )
    assert (attempt.outcome, attempt.metrics) == (Outcome.PASSED, {"time": 3})
    assert attempt.message.endswith(": rate.")


def test_a_failed_row_fails_a_command_that_exits_with_0(make_target):
    attempts = run(
        make_target(),
        "printf",
        r"add PASSED\nmul FAILED\n",
        cases={"pattern": r"(?P<name>\w+) (?P<status>\w+)"},
    )
    assert [(attempt.test, attempt.outcome) for attempt in attempts] == [
        ("t/add", Outcome.PASSED),
        ("t/mul", Outcome.FAILED),
        ("t", Outcome.FAILED),
    ]


def test_a_junit_file_gives_cases_but_an_old_one_does_not(make_target):
    target = make_target()
    cases = {"junit": "report.xml"}
    script = """echo '<testsuite><testcase name="a"/></testsuite>' >report.xml"""
    assert [attempt.test for attempt in run(target, "sh", "-c", script, cases=cases)] == ["t/a", "t"]
    [attempt] = run(target, "true", cases=cases)
    assert (attempt.outcome, attempt.message) == (Outcome.FAILED, "The test did not write report.xml.")
    assert "not XML" in sh(target, "echo '<test' >report.xml", cases=cases).message


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("cp gold out", ""),
        ("head -c 12 /dev/zero >out", "out is all zeros."),
        ("true", "The test did not write out."),
    ],
)
def test_an_output_is_compared_with_its_golden_file(make_target, script, message):
    target = make_target({"gold": LOGITS})
    attempt = sh(target, script, compare=[{"output": "out", "golden": "gold"}])
    assert (attempt.outcome is Outcome.PASSED, attempt.message) == (not message, message)


def test_a_pushed_file_cannot_pass_for_an_output(make_target):
    target = make_target({"gold": LOGITS, "out": LOGITS})
    attempt = sh(target, "true", compare=[{"output": "out", "golden": "gold"}], pull=["out"])
    assert attempt.outcome is Outcome.FAILED
    assert "is an input" in attempt.message


def test_an_output_is_compared_with_that_of_the_reference_driver(make_target):
    target = make_target({"right": LOGITS, "wrong": struct.pack("3f", 1, 5, 3)})

    def copy(source, references):
        compare = [{"output": "out", "reference": "swiftshader"}]
        return sh(target, f"head -c 12 {source} >out", compare=compare, references=references)

    reference = copy("right", None)
    assert reference.outcome is copy("right", {"t": reference.files}).outcome is Outcome.PASSED
    assert "index 1: 5.0 instead of 2.0" in copy("wrong", {"t": reference.files}).message
    assert copy("/dev/zero", None).outcome is Outcome.FAILED
    unchecked = copy("right", {})
    assert unchecked.outcome is Outcome.FAILED
    assert "swiftshader produced none" in unchecked.message


def test_an_order_to_yield_leaves_the_other_tests(make_target):
    orders = [Order.CONTINUE]
    commands = runner(make_target(order=lambda: orders[-1]), "echo", "{n}", matrix={"n": ["1", "2"]})
    attempts = commands.run(["t[n=1]", "t[n=2]"])
    assert next(attempts).outcome is Outcome.PASSED
    orders.append(Order.YIELD)
    assert list(attempts) == []


def test_a_lost_device_is_not_the_commands_failure(make_target, tmp_path):
    with virtual_devices({"swiftshader": 1}, tmp_path) as rack:

        def cut_the_power_once_it_runs():
            if (rack.devices[0].disk / "running").exists():
                rack.devices[0].service.kill()
            return Order.CONTINUE

        target = make_target(rack=rack, order=cut_the_power_once_it_runs)
        attempts = runner(target, "sh", "-c", "touch /data/local/tmp/running; sleep 100").run(["t"])
        attempt = next(attempts)
        assert (attempt.outcome, attempt.cause) == (Outcome.NOT_RUN, Cause.DISCONNECTED)
        with pytest.raises(DisconnectedError):
            next(attempts)
