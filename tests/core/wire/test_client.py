import gc
import weakref
from contextlib import closing

import pytest
from fastapi import FastAPI

from testrack.core.errors import InputError
from testrack.core.wire.client import API_PREFIX, ServerConnection
from testrack.server.api.serving import serving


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


def test_an_answer_is_freed_without_the_garbage_collector():
    app = FastAPI()
    app.get(f"{API_PREFIX}/page")(lambda: "results")
    with (
        serving(app, "127.0.0.1", 0, drain=True) as port,
        closing(ServerConnection(f"http://127.0.0.1:{port}", "trk_a")) as connection,
    ):
        gc.disable()
        try:
            with connection.stream("GET", "/page") as response:
                assert response.read() == b'"results"'
            answer = weakref.ref(response)
            del response
            assert answer() is None
        finally:
            gc.enable()
