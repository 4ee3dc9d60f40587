from contextlib import closing

import pytest

from testrack.server.store.database import Store


@pytest.fixture
def store(tmp_path, database):
    with closing(Store(tmp_path, database)) as opened:
        yield opened
