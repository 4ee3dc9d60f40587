import pytest

from testrack.agent.virtual.request import parse_request
from testrack.core.errors import InputError


@pytest.mark.parametrize(
    "text", ["swiftshader=2,lavapipe=1", " SwiftShader = 2 , LAVAPIPE ", "swiftshader=02,lavapipe,\r\n"]
)
def test_case_spaces_and_a_bare_name_make_no_difference(text):
    assert parse_request(text) == {"swiftshader": 2, "lavapipe": 1}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" , ", "names no driver"),
        ("swiftshader=0", "count of 1 or more"),
        ("swiftshader=-1", "count of 1 or more"),
        ("swiftshader=two", '"swiftshader=two"'),
        ("swiftshader=", "count of 1 or more"),
        ("../disk=1", "is not a driver"),
        ("swiftshader,SWIFTSHADER=2", "swiftshader twice"),
        ("swiftshader=30,lavapipe=3", "33 devices; the limit is 32"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_request(text)
