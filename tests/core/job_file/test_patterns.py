import pytest

from testrack.core.job_file.patterns import matches, passes_filter


@pytest.mark.parametrize(
    ("name", "pattern", "expected"),
    [
        ("A.b", "A.b", True),
        ("Axb", "A.?", False),
        ("a.b", "A.*", False),
        ("Ops/Add.case/17", "*/1?", True),
        ("run[model=a]", "run[model=?]", True),
        ("runm", "r*[model]", False),
        ("run[!a]", "*[!a]", True),
        ("a" * 5000, "*a" * 50 + "b", False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_only_star_and_question_mark_are_special(name, pattern, expected):
    assert matches(name, pattern) is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("*", "A.fast A.slow B.fast"),
        ("A.slow : B.*", "A.slow B.fast"),
        ("-*.slow", "A.fast B.fast"),
        ("*.fast-B.*:C.*", "A.fast"),
        ("A", ""),
    ],
)
def test_a_filter_reads_as_in_gtest(text, expected):
    assert [name for name in ("A.fast", "A.slow", "B.fast") if passes_filter(name, text)] == expected.split()


def test_a_filter_can_list_thousands_of_names():
    names = [f"Ops.case/{number}" for number in range(20_000)]
    listed = ":".join(names[::2])
    assert [name for name in names if passes_filter(name, listed)] == names[::2]
