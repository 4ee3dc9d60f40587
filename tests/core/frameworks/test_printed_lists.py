"""Lists on stdout, among other output."""

from itertools import count

import pytest

from testrack.core.frameworks.framework import ListOutput, StartOptions
from testrack.core.frameworks.printed_lists import UnsteadyListError, printed_lines

LISTING, NOTHING = StartOptions(["list"], {}), StartOptions(["nothing"], {})


def listed(*listings, noise="gpu WORD\n"):
    """The last listing is given again and again. WORD is never the same twice."""
    listings, calls = list(listings), count(1)

    def ask(settings):
        text = noise if settings is NOTHING else listings.pop(0) if len(listings) > 1 else listings[0]
        return ListOutput(text.replace("WORD", "w" * next(calls)).encode(), b"", 0)

    return printed_lines(ask, LISTING, NOTHING)


def test_numbers_and_addresses_may_change_and_names_may_repeat():
    listings = ("at 0x7fa1, 12 ms\r\n\r\na\r\nb\r\na\r\n", "at 0xbc, 9 ms\n\na\nb\na\n")
    assert listed(*listings, noise="at 0x55e, 3 ms\n\n") == ["a", "b", "a"]


def test_lines_that_keep_changing_are_no_names():
    assert listed("a\ngpu WORD\nb\n") == ["a", "b"]


def test_a_name_that_is_torn_from_its_lines_end_is_waited_for():
    torn = "a\nbgpu WORD\n\n"
    assert listed(torn, torn, torn, torn, "a\nb\ngpu WORD\n") == ["a", "b"]


@pytest.mark.parametrize(
    ("listing", "noise"), [("a\nbgpu WORD\n\n", "gpu WORD\n"), ("WORD a\nb\n", "WORD "), ("WORD a\nb\n", "")]
)
def test_a_name_that_is_never_whole_is_not_lost_in_silence(listing, noise):
    with pytest.raises(UnsteadyListError):
        listed(listing, noise=noise)
