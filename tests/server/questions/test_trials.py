import pytest

from testrack.messages.answers import Behaviour, Trial
from testrack.server.questions.trials import enough_executions, pooled


def failing(failures, executions):
    return Trial(
        behaviour=Behaviour.FLAKES, run=1, failures=failures, executions=executions, signatures=("a",)
    )


@pytest.mark.parametrize(("failures", "executions"), [(11, 11), (25, 50), (5, 50), (3, 50)])
def test_a_bad_commit_hardly_ever_passes_enough_executions(failures, executions):
    assert (1 - failures / executions) ** enough_executions(failing(failures, executions)) < 0.002


def test_a_steady_failure_costs_few_executions_and_a_rare_one_a_bounded_number():
    assert enough_executions(failing(11, 11)) == 4
    assert enough_executions(failing(1, 50)) == 300


def test_farm_trouble_in_a_later_round_leaves_no_evidence():
    assert not pooled(failing(1, 2), Trial(behaviour=Behaviour.FARM_TROUBLE, run=2)).signatures
