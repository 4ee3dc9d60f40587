from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testrack.core.job_file.job import Expectation
from testrack.core.outcomes import AttemptRole, Cause, Outcome, Verdict
from testrack.messages.results import RecordedAttempt
from testrack.server.verdicts.judging import executions_owed, fingerprint, judge

TODAY = date(2030, 6, 1)


def attempt(outcome, **fields):
    return RecordedAttempt(outcome=outcome, device="phone", **fields)


PASS = attempt(Outcome.PASSED)
FAIL = attempt(Outcome.FAILED, message="wrong answer at 0x7f00aa10")
SKIP = attempt(Outcome.SKIPPED)
CUT_OFF = attempt(Outcome.NOT_RUN, cause=Cause.DISCONNECTED)
WRITTEN_OFF = attempt(Outcome.NOT_RUN, cause=Cause.FARM)
SET_UP_FAILED = attempt(Outcome.NOT_RUN, message="set-up crashed")


@pytest.mark.parametrize(
    ("attempts", "outcome", "verdict"),
    [
        ((PASS,), Outcome.PASSED, None),
        ((FAIL, FAIL), Outcome.FAILED, Verdict.NEW),
        ((FAIL, PASS), Outcome.FAILED, Verdict.FLAKY),
        (
            (FAIL, PASS, attempt(Outcome.FAILED, role=AttemptRole.REPLAY, polluter="A.leaks")),
            Outcome.FAILED,
            Verdict.NEW,
        ),
        ((PASS, SKIP), Outcome.SKIPPED, None),
        ((SET_UP_FAILED,), Outcome.NOT_RUN, Verdict.NEW),
        ((CUT_OFF, PASS), Outcome.PASSED, None),
        ((CUT_OFF, PASS, CUT_OFF, PASS), Outcome.PASSED, None),
        ((WRITTEN_OFF, WRITTEN_OFF), Outcome.NOT_RUN, Verdict.INFRA),
        ((PASS, WRITTEN_OFF), Outcome.NOT_RUN, Verdict.INFRA),
        ((FAIL, WRITTEN_OFF), Outcome.FAILED, Verdict.NEW),
        ((CUT_OFF, CUT_OFF), Outcome.CRASHED, Verdict.NEW),
    ],
)
def test_attempts_add_up(attempts, outcome, verdict):
    judgement = judge("A.one", attempts, [], TODAY)
    assert (judgement.outcome, judgement.verdict) == (outcome, verdict)


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.sampled_from([PASS, FAIL, SKIP, CUT_OFF, WRITTEN_OFF, SET_UP_FAILED]), min_size=1, max_size=8)
)
def test_no_failure_is_erased_and_no_pass_invented(attempts):
    outcome = judge("A.one", tuple(attempts), [], TODAY).outcome
    assert outcome is Outcome.FAILED or FAIL not in attempts
    assert outcome is not Outcome.PASSED or (PASS in attempts and SET_UP_FAILED not in attempts)


@pytest.mark.parametrize(
    ("entry", "attempts", "verdict"),
    [
        ({"message": "wrong answer"}, (FAIL,), Verdict.KNOWN),
        ({"message": "wrong answer"}, (FAIL, attempt(Outcome.CRASHED, message="SIGSEGV")), Verdict.NEW),
        ({"expires": TODAY}, (FAIL,), Verdict.KNOWN),
        ({"expires": date(2030, 5, 31)}, (FAIL,), Verdict.NEW),
        ({"expect": "flaky"}, (FAIL, PASS), Verdict.KNOWN),
        ({"expect": "flaky"}, (FAIL,) * 5, Verdict.NEW),
        ({"expect": "skip"}, (FAIL,), Verdict.NEW),
        ({}, (WRITTEN_OFF,), Verdict.INFRA),
    ],
)
def test_an_expectation_covers_only_the_failure_that_it_describes(entry, attempts, verdict):
    assert (
        judge("A.one", attempts, [Expectation(test="*", reason="a bug", **entry)], TODAY).verdict is verdict
    )


def test_the_timings_of_a_hot_device_are_discarded_and_its_outcome_kept():
    hot = attempt(Outcome.PASSED, metrics={"ms": 20}, hot=True)
    assert judge("A.one", (hot, attempt(Outcome.PASSED, metrics={"ms": 10})), [], TODAY).metrics == {"ms": 10}
    assert (judge("A.one", (hot,), [], TODAY).outcome, judge("A.one", (hot,), [], TODAY).metrics) == (
        Outcome.PASSED,
        {},
    )


def test_lost_attempts_and_reruns_do_not_count_as_repeats():
    assert executions_owed([FAIL, CUT_OFF, attempt(Outcome.PASSED, role=AttemptRole.ALONE)], repeat=3) == 2
    assert executions_owed([CUT_OFF, CUT_OFF], repeat=3) == 0


def test_generated_tests_that_fail_with_other_numbers_share_a_cause_but_not_a_fingerprint():
    one, other = (attempt(Outcome.FAILED, message=f"Which is: {value}") for value in ("2", "-0.5"))
    assert judge("P/A.x/1", (one,), [], TODAY).signature == judge("P/A.x/2", (other,), [], TODAY).signature
    assert judge("A.x", (one,), [], TODAY).signature != judge("A.y", (other,), [], TODAY).signature
    assert fingerprint(one) != fingerprint(other)


def test_a_tests_own_name_in_its_message_is_no_cause():
    one, other = (
        judge(test, (attempt(Outcome.FAILED, message=f"{test}: no shader"),), [], TODAY)
        for test in ("A.x", "B.y")
    )
    assert one.signature == other.signature


def test_on_a_farm_with_other_faults_two_lost_devices_are_not_yet_the_tests_doing():
    assert executions_owed([CUT_OFF] * 2, repeat=1, faults=2) == 0
    assert executions_owed([CUT_OFF] * 2, repeat=1, faults=3) == 1
    assert executions_owed([CUT_OFF] * 3, repeat=1, faults=9) == 0
    assert judge("A.a", (CUT_OFF, CUT_OFF, PASS), [], TODAY).verdict is None
