from datetime import date

import pytest

from testrack.messages.results import RecordedAttempt
from testrack.server.verdicts.proposals import propose
from tests.reports.samples import result

EQUALITY = "{}: Failure\nExpected equality of these values:\n  {}\n    Which is: {}\n  0"
CRASH = "Crashed with {}.\nThe process ended in this test, with status {}."


@pytest.mark.parametrize(
    ("message", "same", "other"),
    [
        (
            EQUALITY.format("/a/ops.cpp:9", "held[i]", 4096),
            EQUALITY.format("/b/ops.cpp:12", "held[i]", 512),
            EQUALITY.format("/a/ops.cpp:9", "sum", 4096),
        ),
        (CRASH.format("SIGSEGV", 139), CRASH.format("SIGSEGV", 139), CRASH.format("SIGABRT", 134)),
    ],
)
def test_a_proposal_covers_its_failure_and_not_the_next_one_of_the_test(message, same, other):
    attempts = (RecordedAttempt(outcome="failed", device="phone", message=message),)
    (entry,) = propose([result(1, "new", message=message, attempts=attempts)], date(2030, 1, 1))
    assert (entry.covers(same), entry.covers(other)) == (True, False)
