from hypothesis import given, settings
from hypothesis import strategies as st

from testrack.server.questions.bisecting import first_bad


@settings(derandomize=True, database=None, deadline=None)
@given(st.data(), st.integers(1, 60))
def test_the_answer_is_as_narrow_as_the_commits_that_build_allow(data, count):
    culprit = data.draw(st.integers(0, count - 1))
    unbuilt = data.draw(st.sets(st.integers(0, count - 1))) - {count - 1}
    asked = []

    def is_bad(commit):
        asked.append(commit)
        return None if commit in unbuilt else commit >= culprit

    found = first_bad(range(count), is_bad)

    assert culprit in found
    assert set(found[:-1]) <= unbuilt
    assert unbuilt.isdisjoint([found[0] - 1, found[-1]])
    assert len(asked) == len(set(asked))


def test_a_thousand_commits_take_ten_steps():
    asked = []
    assert list(first_bad(range(1000), lambda commit: asked.append(commit) or commit >= 617)) == [617]
    assert len(asked) <= 10
