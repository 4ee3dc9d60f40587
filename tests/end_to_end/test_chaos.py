from tests.end_to_end.chaos import FAULTS, chaotic_farm


def test_a_run_ends_with_one_true_result_a_test_whatever_strikes(tmp_path, postgres, scripted_gtest):
    with chaotic_farm(tmp_path, postgres, scripted_gtest, seed=1) as chaos:
        faults = [FAULTS[0], *chaos.chance.sample(FAULTS[1:], len(FAULTS) - 1)]
        _, wrongs = chaos.round(faults, tests=80)
    assert wrongs == []
