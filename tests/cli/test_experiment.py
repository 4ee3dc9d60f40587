import pytest

from testrack.cli.experiment import Experiment, after_dashes, with_reference
from testrack.core.errors import InputError
from testrack.core.job_file.job import Job
from testrack.messages.submission import Selection

JOB = Job.model_validate({"name": "job", "suites": {"it": {"command": ["true"]}}})


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"env": ["MODE"]}, "--env takes NAME=VALUE"),
        ({"env": ["A-B=1"]}, "--env: .*letters, digits"),
        ({"timeout": "soon"}, "--timeout: "),
        ({"timeout": "0"}, "--timeout: "),
    ],
)
def test_a_bad_value_is_refused_by_its_options_name(given, words):
    with pytest.raises(InputError, match=words):
        Experiment(**given).applied(JOB)


def test_arguments_for_one_suite_need_not_suit_the_others():
    suites = {"it": {"command": ["echo", "{n}"], "matrix": {"n": ["1"]}}, "all": {"ctest": "build"}}
    job, experiment = Job.model_validate({"name": "job", "suites": suites}), Experiment(args=["--fast"])
    changed = experiment.applied(job, [Selection(suite="it")]).suites
    assert (changed["it"].points["n=1"].args, changed["all"].args) == (("--fast",), ())
    with pytest.raises(InputError, match='suite "all": "--fast" will not do for ctest'):
        experiment.applied(job)


def test_a_stray_word_is_no_argument_for_the_programs(monkeypatch):
    monkeypatch.setattr("sys.argv", ["testrack", "run", "a.yaml", "b.yaml"])
    with pytest.raises(InputError, match=r'"b\.yaml" is unexpected'):
        after_dashes(["b.yaml"])


@pytest.mark.parametrize(
    ("reference", "driver"), [("Adreno", "adreno"), ("Lavapipe", "lavapipe"), ("Mali-G*", None), (None, None)]
)
def test_diverge_needs_no_other_reference_than_its_own(reference, driver):
    checks = [{"output": "a", "golden": "b"}, {"output": "a", "reference": "adreno"}]
    job = Job.model_validate({"name": "job", "suites": {"it": {"command": ["true"], "compare": checks}}})
    suite = with_reference(job, reference).suites["it"]
    assert (suite.reference_driver, suite.compare[0].golden) == (driver, "b")
