import pytest

from testrack.cli.connecting import for_reading
from testrack.core.errors import InputError


def test_the_local_history_speaks_of_no_server(tmp_path, monkeypatch):
    monkeypatch.setenv("TESTRACK_HOME", str(tmp_path))
    with for_reading(None) as client, pytest.raises(InputError, match=r"^there is no run 9$"):
        client.report(9)
