from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from testrack.server.triggers.nightly.settings import Schedule


def schedule(**keys):
    return Schedule(**{"cron": "30 2 * * *", "git": "/repository", "job": "job.yaml"} | keys)


@pytest.mark.parametrize(
    ("day", "expected"),
    [
        ("2027-03-27", ["27 01:30", "28 01:00", "29 00:30"]),
        ("2027-10-30", ["30 00:30", "31 00:30", "01 01:30"]),
    ],
)
def test_a_night_on_which_the_clocks_change_has_one_run(day, expected):
    berlin, start = schedule(timezone=" europe/berlin"), datetime.fromisoformat(f"{day}T00:00Z").timestamp()
    looks = range(int(start), int(start) + 3 * 86400 - 7200, 600)
    times = [time for look in looks for time in berlin.times(look, look + 600)]
    assert [f"{time.astimezone(UTC):%d %H:%M}" for time in times] == expected


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"cron": "0 30 2 * * *"}, "does not have five fields"),
        ({"cron": "0 25 * * *"}, "bad hour"),
        ({"cron": "0 0 30 2 *"}, "bad day-of-month"),
        ({"timezone": "Europe/Berlni"}, 'did you mean "Europe/Berlin"'),
        ({"job": "../job.yaml"}, "outside"),
        ({"git": "https://me:secret@git.example/a"}, "credential helper"),
    ],
)
def test_a_mistake_is_explained(keys, message):
    with pytest.raises(ValidationError, match=message):
        schedule(**keys)
