import pytest

from testrack.core.storage.blobs import BlobStore
from tests.builder.projects import ProjectBuilder


@pytest.fixture
def blobs(tmp_path):
    return BlobStore(tmp_path / "blobs")


@pytest.fixture
def builder(tmp_path):
    return ProjectBuilder(tmp_path)
