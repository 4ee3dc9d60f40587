import pytest

from jobs.errors import InputError
from jobs.spec.job import Job
from orchestrator.cli.experiment import Experiment, after_dashes, with_reference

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
