import pytest
from pydantic import ValidationError

from testrack.core.job_file.job import Build, CommandSuite, Job, Selector
from testrack.core.job_file.kinds import read_suite


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [("60s", 60), ("2m", 120), ("1h30m", 5400), ("500ms", 0.5), (" 1.5 H ", 5400), ("90", 90), (2.5, 2.5)],
)
def test_a_duration_becomes_seconds(typed, seconds):
    assert read_suite({"gtest": "t", "timeout": typed}).timeout == seconds


@pytest.mark.parametrize(
    ("typed", "size"), [("6GiB", 6 << 30), ("1.5 gb", 1_500_000_000), (1 << 30, 1 << 30)]
)
def test_a_size_becomes_bytes(typed, size):
    assert Selector(memory=typed).memory == size


@pytest.mark.parametrize(
    ("typed", "program", "paths"),
    [("./tool", "./tool", ("tool",)), ("./bin//tool", "bin/tool", ("bin/tool",)), ("ls", "ls", ())],
)
def test_a_program_with_a_slash_is_the_suites_own_and_stays_runnable(typed, program, paths):
    suite = CommandSuite(command=[typed, "../as/typed/"])
    assert (suite.command, suite.paths()) == ((program, "../as/typed/"), paths)


def test_a_suite_with_a_reference_runs_on_each_driver_unless_it_says_otherwise():
    keys = {"command": "t", "compare": {"output": "o", "reference": "SwiftShader"}}
    assert (CommandSuite(**keys).once_per, CommandSuite(**keys, each="gpu").once_per) == ("driver", "gpu")
    with pytest.raises(ValidationError, match="several reference drivers"):
        CommandSuite(command="t", compare=[{"output": "o", "reference": driver} for driver in "ab"])


def test_a_shader_library_is_an_output_once():
    build = Build(shaders={"sources": "glsl", "out": "./spv/"})
    assert build.outputs == Build.model_validate(build.model_dump()).outputs == ("spv",)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"gtest": None}, "exactly one of gtest, .*, pytest, and has none"),
        ({"command": "t"}, "has gtest and command"),
        ({"gtest": None, "command": "/bin/true"}, "without its folder"),
        ({"gtest": None, "command": "a/../../b"}, "outside the source"),
        ({"gtest": None, "command": [""]}, "name a program"),
        ({"args": "--n 3"}, "write a list"),
        ({"args": ["a\0b"]}, "NUL"),
        ({"files": "/etc"}, "outside the source"),
        ({"pull": "../x"}, "outside the source"),
        ({"timeout": "1,5s"}, "not a duration"),
        ({"timeout": "10 weeks"}, "not a duration"),
        ({"timeout": 0}, "longer than 0s"),
        ({"timeout": float("nan")}, "finite"),
        ({"repeat": 0}, "greater than or equal to 1"),
        ({"env": {"A B": "1"}}, "letters, digits and _"),
        ({"output": {"forbid": "a("}}, "not a regular expression"),
        ({"output": {"forbid": "[[:digit:]]+ errors"}}, "or a range like"),
        ({"metrics": {"ms": r"\d+"}}, "has no group"),
        ({"cases": {"pattern": "(?P<status>.)"}}, "a group called name"),
        ({"cases": {"pattern": "(?P<name>.)(?P<staus>.)"}}, "so every row would pass"),
        ({"cases": {"pattern": "(?P<name>.)", "statuses": {"a": "passed"}}}, "has no status to apply to"),
        ({"skip_status": 77}, "is for command suites"),
        ({"compare": {"output": "o"}}, "exactly one of golden, reference"),
        ({"compare": {"output": "o", "golden": "./o"}}, "compared with itself"),
        ({"identical": True, "pull": "o"}, "set `repeat` above 1"),
        ({"devices": {"memory": 6}}, "give a unit"),
        ({"devices": {"vulkan": "new"}}, "like 1.1"),
        ({"devices": {"features": "shaderInt"}}, 'did you mean "shaderInt8"'),
    ],
)
def test_a_suite_sent_as_data_meets_the_same_checks_as_a_file(keys, complaint):
    with pytest.raises(ValidationError, match=complaint):
        read_suite(({"command": "t"} if keys.keys() & {"cases", "compare"} else {"gtest": "t"}) | keys)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"name": "../up"}, "a name has"),
        ({"suites": {"a\nb": {"gtest": "t"}}}, "a name has"),
        ({"suites": {}}, "is empty"),
        ({"builds": {"b": {"outputs": "o"}}}, "has no recipe"),
        ({"source": {"git": "--upload-pack=x"}}, "does not start with -"),
        ({"priority": 101}, "less than or equal to 100"),
    ],
)
def test_a_bad_job_is_refused(keys, complaint):
    with pytest.raises(ValidationError, match=complaint):
        Job.model_validate({"name": "j", "suites": {"s": {"gtest": "t"}}} | keys)


@pytest.mark.parametrize("kind", ["gtest", "pytest"])
def test_a_suite_in_the_form_of_the_first_release_is_read_as_its_own_kind(kind):
    output = {"source": "stdout", "require": [], "forbid": []}
    stored = {"gtest": None, "pytest": None, "command": [], "cases": None, "matrix": {}, "compare": []}
    stored |= {"output": output, "metrics": {}, "pull": [], "identical": False, "each": None}
    assert read_suite(stored | {kind: "t"}) == read_suite({kind: "t"})
