"""The cases of gtest_discover_tests share a process, and get the outcomes that they have alone."""

import pytest

from testrack.agent.execution import ctest_gtest
from testrack.agent.execution.launcher import Launcher
from testrack.core.frameworks.framework import Case
from testrack.core.wire.programs import ProgramSetup
from testrack.core.wire.work import Order


@pytest.fixture
def run(make_target, misbehaving):
    def run(script, order=lambda: Order.CONTINUE, **hooks):
        target = make_target({"t": misbehaving}, order=order)
        launcher = Launcher(target, "./t", ProgramSetup(env={"TESTS": script, **hooks}))
        names = [entry.partition("=")[0] for entry in script.split(";")]
        return ctest_gtest.run_cases(launcher, {name: Case(name) for name in names})

    return run


def outcomes(events):
    return [(event.test, event.outcome) for event in events]


def test_a_case_that_only_sharing_fails_passes(run):
    assert outcomes(run("A.a=leak;A.b=no_leaks;A.c=fail")) == [
        ("A.a", "passed"),
        ("A.b", "passed"),
        ("A.c", "failed"),
    ]


def test_a_bad_exit_fails_the_case_that_causes_it(run):
    events = run("A.a=pass;A.b=leak", AT_EXIT="dies_of_leaks")
    assert outcomes(events) == [("A.a", "passed"), ("A.b", "failed")]


def test_a_pass_is_not_held_for_long_and_a_bad_exit_then_names_its_case(run, monkeypatch):
    monkeypatch.setattr(ctest_gtest, "HOLD_S", 0)
    *attempts, trouble = run("A.a=pass;A.b=leak", AT_EXIT="dies_of_leaks")
    assert outcomes(attempts) == [("A.a", "passed"), ("A.b", "passed")]
    assert trouble.message.startswith("A.b fails alone")


def test_a_failure_is_not_reported_if_the_device_must_yield_before_it_is_tried_alone(run):
    orders = [Order.CONTINUE]
    events = run("A.a=leak;A.b=no_leaks", order=lambda: orders[-1])
    assert next(events).test == "A.a"
    orders.append(Order.YIELD)
    assert list(events) == []
