import pytest

from testrack.core.errors import InputError
from testrack.core.wire.client import ServerConnection


@pytest.mark.parametrize(
    ("url", "token", "complaint"),
    [
        ("127.0.0.1:8750", "trk_a", "is not a server's address"),
        ("http://127.0.0.1:port", "trk_a", "is not a server's address"),
        ("http://", "trk_a", "is not a server's address"),
        ("http://127.0.0.1:8750", "“trk_a”", "characters that no token has"),
        ("http://127.0.0.1:8750", "trk_a\nb", "characters that no token has"),
    ],
)
def test_a_mistyped_address_or_token_is_refused_before_any_request(url, token, complaint):
    with pytest.raises(InputError, match=complaint):
        ServerConnection(url, token)
