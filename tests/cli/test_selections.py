import pytest

from testrack.cli.selections import selections_of
from testrack.core.job_file.job import Job
from testrack.core.job_file.loading import LoadedJob

SUITES = {"api": {"gtest": "api_test"}, "tool": {"command": ["echo", "{n}"], "matrix": {"n": ["a", "b"]}}}
LOADED = LoadedJob(Job.model_validate({"name": "job", "suites": SUITES}), None)


@pytest.mark.parametrize(
    ("tests", "selected"),
    [
        ([], {}),
        (["tool"], {"tool": ("tool", "tool[*]")}),
        (["Api.*"], {"api": ("Api.*",), "tool": ("Api.*",)}),
        (["Api.*", "tool"], {"api": ("Api.*",), "tool": ("Api.*", "tool", "tool[*]")}),
    ],
)
def test_the_name_of_a_command_suite_stands_for_its_tests_and_is_looked_for_nowhere_else(tests, selected):
    assert {selection.suite: selection.tests for selection in selections_of(LOADED, [], tests)} == selected
