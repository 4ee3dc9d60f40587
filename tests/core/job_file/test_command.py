import pytest
from pydantic import ValidationError

from testrack.core.job_file.job import CommandSuite


def test_a_suite_without_a_matrix_is_one_test_with_its_name():
    suite = CommandSuite(command=["echo", "{model}"])
    assert suite.commands() == {"": suite}


def test_each_point_is_a_test_with_its_values_filled_in():
    suite = CommandSuite(
        command=["./run", "{flag}", ""],
        args=["--json={other} {}", "{model}{model}"],
        env={"MODEL": "{model}", "FLAG": "{flag}"},
        files="models/{model}.pte",
        pull="{model}.log",
        compare={"output": "out.bin", "golden": "golden/{model}.bin"},
        matrix={"model": ["a", "b"], "flag": ["", "{model}"]},
    )
    tests = suite.points

    assert list(tests) == [f"model={model},flag={flag}" for model in "ab" for flag in ("", "{model}")]
    assert tests["model=b,flag="] == CommandSuite(
        command=["./run", ""],
        args=["--json={other} {}", "bb"],
        env={"MODEL": "b", "FLAG": ""},
        files="models/b.pte",
        pull="b.log",
        compare={"output": "out.bin", "golden": "golden/b.bin"},
    )
    assert tests["model=a,flag={model}"].command == ("./run", "{model}", "")
    assert suite.paths() == ("run", "models/a.pte", "golden/a.bin", "models/b.pte", "golden/b.bin")


@pytest.mark.parametrize(
    ("matrix", "complaint"),
    [
        ({"a": ["ok", "../secret"]}, "outside the source"),
        ({"a": ["x", "x"]}, "the same name"),
        ({"a": []}, "is empty"),
        ({"a": "x", "b": "y"}, "used nowhere"),
        ({key: list(range(100)) for key in "abcdef"}, "more than 1000 points"),
        ({"a": ["x" * 100_000 + str(n) for n in range(100)]}, "fills out to more than 8 MiB"),
    ],
)
def test_a_matrix_that_cannot_expand_is_refused(matrix, complaint):
    with pytest.raises(ValidationError, match=complaint):
        CommandSuite(command="true", files="{a}", matrix=matrix)
