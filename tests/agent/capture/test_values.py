"""Comparing values, with no device."""

import numpy as np
import pytest

from testrack.agent.capture.formats import FORMATS
from testrack.agent.capture.inputs import Agreement, agreement
from testrack.agent.capture.matching import matched
from testrack.agent.capture.values import MOST_ERROR, Element, scan, widened
from testrack.core.vulkan.capture import Tolerance

FLOATS = Element("float32", np.dtype("f4"))
NAN, INF = float("nan"), float("inf")


def data(values, dtype="f4"):
    return np.array(values, dtype).view(np.uint8)


def mask(flags, width=4):
    return np.repeat(np.array(flags, bool), width)


@pytest.mark.parametrize(
    ("dtype", "got", "expected", "error"),
    [
        ("f4", 1000.5, 1000, 0.5),
        ("f4", 1002, 1000, 2),
        ("f4", 5e-6, 0, 0.5),
        ("f4", -0.0, 0, 0),
        ("f4", -NAN, NAN, 0),
        ("f4", NAN, 1, MOST_ERROR),
        ("f4", 1, INF, MOST_ERROR),
        ("f4", -INF, INF, MOST_ERROR),
        ("f2", 1005, 1000, 0.5),
        ("f8", 1e308, -1e308, MOST_ERROR),
        ("i1", -128, 127, 256),
        ("u8", 2**63 + 1, 2**63, 2),
    ],
)
def test_the_error_is_the_difference_over_its_tolerance(dtype, got, expected, error):
    found = scan(Element("", np.dtype(dtype)), data([got], dtype), data([expected], dtype), Tolerance(), None)
    assert (found.error, found.off.any()) == (pytest.approx(error, rel=1e-4), error > 1)


def test_the_users_tolerance_holds_even_if_it_is_zero():
    got, expected = data([1.0000001, 2]), data([1, 1])
    assert scan(FLOATS, got, expected, Tolerance(rtol=0, atol=0), None).off.sum() == 2
    assert scan(FLOATS, got, expected, Tolerance(rtol=1), None).off.sum() == 0


def test_a_value_counts_if_any_of_its_bytes_changed():
    among = np.zeros(12, bool)
    among[7] = True
    assert np.flatnonzero(scan(FLOATS, data([9, 9, 9]), data([1, 1, 1]), Tolerance(), among).off) == [4]


def test_a_normalized_format_may_round_either_way():
    unorm, uint = FORMATS[37].element, FORMATS[41].element
    got, expected = data([11, 12], "u1"), data([10, 10], "u1")
    off = [scan(each, got, expected, Tolerance(), None).off.tolist() for each in (unorm, uint)]
    assert (unorm.name, uint.name, off) == ("rgba8", "rgba8ui", [[False, True], [True, True]])


def test_each_member_of_a_mixed_block_is_compared_as_its_type_and_padding_is_not():
    record = np.dtype({"names": ["scale", "steps"], "formats": ["f2", ("i4", 2)], "offsets": [0, 4]})
    element = Element.of_block(np.dtype([("blocks", record, 2)]))
    expected = np.zeros(2, record)
    expected["scale"] = 1000
    got = expected.copy()
    got["scale"][0], got["steps"][1, 1] = 1001, 7
    got, expected = got.view(np.uint8), expected.view(np.uint8)
    got[2:4] = 99
    (start,) = np.flatnonzero(scan(element, got, expected, Tolerance(), np.ones(24, bool)).off)
    assert (element.name, element.count(24), element.count(start)) == ("mixed float16, int32", 6, 5)
    assert (element.text(got, start), element.array(got)["scale"].tolist()) == ("7", [1001, 1000])


def test_inherited_rounding_is_measured_by_the_tensors_typical_value():
    expected, among = data([-2, 2, 2, 0, -INF, 0.01, 1e9, 1e9, 1e9]), mask([1] * 6 + [0] * 3)
    assert widened(Tolerance(), FLOATS, expected, among).atol == pytest.approx(2e-3 + 1e-5)
    assert widened(Tolerance(rtol=1e-3), FLOATS, expected, among) == Tolerance(rtol=1e-3)


@pytest.mark.parametrize(
    ("got", "expected", "written", "found"),
    [
        ([1, 2, 3, 4.0001], [1, 2, 3, 4], [0, 0, 0, 0], Agreement.AGREES),
        ([1, 77, 3, 88], [1, 55, 3, 66], [1, 0, 1, 0], Agreement.BUT_FOR_NOISE),
        ([1, 2, 3, 9], [1, 2, 3, 4], [1, 1, 1, 1], Agreement.DIFFERS),
        ([1, 77, 88, 99], [1, 44, 55, 66], [0, 0, 0, 0], Agreement.BUT_FOR_NOISE),
        ([5, 6, 7, 8], [1, 2, 3, 4], [0, 0, 0, 0], Agreement.DIFFERS),
        ([1, 9, 3, 4], [1, 2, 3, 4], [0, 0, 0, 0], Agreement.DIFFERS),
        ([1, 77, 3, 88], [1, 55, 3, 66], [0, 0, 0, 0], Agreement.UNSURE),
        ([55, 66, 77, 88], [0, 0, 0, 0], [0, 0, 0, 0], Agreement.UNSURE),
    ],
)
def test_noise_does_not_make_an_input_differ(got, expected, written, found):
    assert agreement(FLOATS, data(got), data(expected), Tolerance(), mask(written)) is found


@pytest.mark.parametrize(
    ("suspect", "reference", "pairs"),
    [
        ("abc", "abc", [(0, 0), (1, 1), (2, 2)]),
        ("axyc", "abc", [(0, 0), (3, 2)]),
        ("aa", "aaa", [(0, 0), (1, 1)]),
        ("xbabab", "ababab", [(place, place) for place in range(1, 6)]),
        ("", "a", []),
    ],
)
def test_dispatches_are_matched_before_and_after_the_sides_part(suspect, reference, pairs):
    assert matched(suspect, reference) == pairs
