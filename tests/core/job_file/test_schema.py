import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from testrack.core.job_file.job import Job
from testrack.core.job_file.loading import load_job, parse_job
from testrack.core.job_file.schema import job_file_schema

ROOT = Path(__file__).parents[3]
SCHEMA = json.loads((ROOT / "docs/job.schema.json").read_text())
REFERENCE = (ROOT / "docs/reference/job-file.md").read_text()
EXAMPLES = re.findall(r"```yaml\n(.*?)```", REFERENCE, re.DOTALL)
EXAMPLE_JOBS = ["swiftshader-ci", "drivers", "pr", "nightly"]


def complaints(text):
    # An editor sees a date as text.
    document = json.loads(json.dumps(yaml.safe_load(text), default=str))
    return [error.message for error in Draft202012Validator(SCHEMA).iter_errors(document)]


def test_the_published_schema_is_current():
    assert job_file_schema() == SCHEMA, "run: python -m testrack.core.job_file.schema > docs/job.schema.json"


@pytest.mark.parametrize(
    "text", ["suites: {a: {timout: 1s}}", "suites: {a: {retries: [1]}}", "priority: 101"]
)
def test_the_schema_catches_mistakes(text):
    assert complaints(text)


def test_every_key_is_described_and_documented():
    for section in (SCHEMA, *SCHEMA["$defs"].values()):
        for key, schema in section["properties"].items():
            assert schema["description"]
            assert f"`{key}`" in REFERENCE


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_a_documented_example_is_valid_and_survives_storage(example):
    assert complaints(example) == []
    job = parse_job("job.yaml", lambda name: example.encode() if name == "job.yaml" else b"")
    assert Job.model_validate_json(job.model_dump_json()) == job


@pytest.mark.parametrize("name", EXAMPLE_JOBS)
def test_the_examples_jobs_name_files_that_exist(name):
    path = ROOT / f"configs/{name}.yaml"
    assert complaints(path.read_text()) == []
    assert load_job(path).root == (ROOT / "examples/vulkan-engine").resolve()


def test_the_executorch_job_needs_no_build():
    path = ROOT / "configs/executorch.yaml"
    assert complaints(path.read_text()) == []
    assert parse_job(path.name, lambda _: path.read_bytes()).builds == {}
