import pytest
from pydantic import ValidationError

from testrack.agent.health.settings import DeviceSettings


def test_settings_are_taken_as_people_type_them():
    settings = DeviceSettings(connect=[" board ", "[::1]:7"], storage_limit="2 GiB", max_wait="5m")
    assert settings.connect == ("board:5555", "[::1]:7")
    assert (settings.storage_limit, settings.max_wait) == (2 << 30, 300)


@pytest.mark.parametrize(
    "bad", [{"connect": "a b"}, {"connect": "a:70000"}, {"min_battery_percent": 101}, {"storage_limit": 0}]
)
def test_bad_settings_are_refused(bad):
    with pytest.raises(ValidationError):
        DeviceSettings(**bad)
