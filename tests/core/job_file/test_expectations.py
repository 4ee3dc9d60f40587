from datetime import date

import pytest

from testrack.core.job_file.expectations import applicable
from testrack.core.job_file.job import Expectation

ENTRY = Expectation(
    test="Ops.*", suite="engine", gpu="adreno", driver="Qual*", reason="a driver bug", expires="2001-02-03"
)
RESULT = {"suite": "engine", "test": "Ops.add", "gpu": "Adreno (TM) 740", "driver": "qualcomm"}


def test_an_entry_applies_even_after_it_has_expired():
    assert applicable([ENTRY], **RESULT) == [ENTRY]
    assert not ENTRY.expired(date(2001, 2, 3))
    assert ENTRY.expired(date(2001, 2, 4))


@pytest.mark.parametrize("key", RESULT)
def test_every_key_must_match(key):
    assert applicable([ENTRY], **RESULT | {key: "other"}) == []


def test_a_different_message_is_a_different_failure():
    entry = Expectation(test="*", reason="rounding", message=r"off by \d+")
    assert entry.covers("value 3 is\noff by 12")
    assert not entry.covers("VK_ERROR_DEVICE_LOST")
    assert ENTRY.covers("anything")
