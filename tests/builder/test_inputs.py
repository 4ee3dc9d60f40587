"""A job that a farm reads from git gets only the inputs that the farm's settings allow."""

import pytest

from testrack.builder.inputs import store_allowed_inputs
from testrack.core.errors import InputError
from testrack.core.job_file.job import Job
from testrack.core.job_file.loading import load_job
from testrack.core.storage.blobs import BlobStore


@pytest.fixture
def stored(tmp_path):
    for name in ("shared/models/small.bin", "secrets/key"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(name)

    def stored(path):
        job = Job(name="j", inputs={"models": path}, suites={"t": {"command": "true", "files": "models"}})
        blobs = BlobStore(tmp_path / "blobs")
        return list(blobs.bundle(store_allowed_inputs(job, [tmp_path / "shared"], blobs, tmp_path)).files)

    return stored


def test_an_allowed_input_is_stored(stored, tmp_path):
    assert stored(f"{tmp_path}/shared/models") == ["models/small.bin"]


@pytest.mark.parametrize("path", ["{}/secrets", "{}/shared/../secrets", "{}/shared-not", "shared/models"])
def test_any_other_is_refused(stored, tmp_path, path):
    with pytest.raises(InputError, match="the farm does not offer"):
        stored(path.format(tmp_path))


def test_a_link_does_not_lead_out_of_what_is_allowed(stored, tmp_path):
    (tmp_path / "shared/models/key").symlink_to(tmp_path / "secrets/key")
    with pytest.raises(InputError, match="leads outside"):
        stored(f"{tmp_path}/shared/models")


def test_the_home_of_an_unknown_user_is_an_input_that_does_not_exist(tmp_path):
    (tmp_path / "job.yaml").write_text("{name: j, inputs: {m: ~no-one/m}, suites: {t: {command: m/t}}}")
    with pytest.raises(InputError, match="~no-one/m, which does not exist"):
        load_job(tmp_path / "job.yaml")
