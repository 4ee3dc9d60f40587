"""The HTTP connection to the server, with its failures translated once."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import httpx

from testrack.core.errors import InputError, TestrackError
from testrack.core.record import Record
from testrack.core.stopping import stoppable

API_PREFIX = "/api/v1"
STALL_S = 15
TRANSFER_TIMEOUT = httpx.Timeout(30, connect=5)
_TIMEOUT = httpx.Timeout(60, connect=5)
_RETRY_PAUSE_S = 0.5

T = TypeVar("T")

log = logging.getLogger(__name__)


class UnreachableError(TestrackError):
    """The server is down or failing. Asking again later may work."""


class TokenError(InputError):
    """The server does not know the token, or its role does not allow the request."""


class NotFoundError(InputError):
    """The server does not have what was asked for."""


_REFUSALS = {401: TokenError, 403: TokenError, 404: NotFoundError, 507: TestrackError}


def _is_address(url: str) -> bool:
    try:
        return url.startswith(("http://", "https://")) and bool(httpx.URL(url).host)
    except httpx.InvalidURL:
        return False


class ServerConnection:
    def __init__(self, url: str, token: str, *, patience_s: float = 120, is_own: bool = False) -> None:
        """`patience_s` is how long `persist` waits for a server that is down.

        A command's own server is none of its user's business, so its refusals do not name it.
        """
        if not _is_address(url):
            raise InputError(f'"{url}" is not a server\'s address; write it like http://127.0.0.1:8750')
        if not (token.isascii() and token.isprintable()):
            raise TokenError("TESTRACK_TOKEN holds characters that no token has; copy it again")
        self.url = url.rstrip("/")
        self.patience_s, self._is_own = patience_s, is_own
        self._answered_at = -math.inf
        self._http = httpx.Client(
            base_url=self.url + API_PREFIX,
            headers={"authorization": f"Bearer {token}".strip()},
            timeout=_TIMEOUT,
            # With a limit, transfers could leave no connection for a heartbeat.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
            # Loading the CA certificates is slow, and plain HTTP has no use for them or for a proxy.
            verify=url.startswith("https:"),
            trust_env=url.startswith("https:"),
        )

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **options) as response:
                if not response.is_success:
                    raise self._refusal(response)
                self._answered_at = time.monotonic()
                yield response
            # httpx's stream points back at its response, so both bodies would wait for the garbage collector.
            response.stream = httpx.ByteStream(b"")
        except httpx.TransportError as error:
            raise UnreachableError(f"cannot reach the server at {self.url}: {error}") from error

    def send(self, method: str, path: str, body: Record | None = None, **options: Any) -> bytes:
        if body is not None:
            options |= {"content": body.model_dump_json(), "headers": {"content-type": "application/json"}}
        with self.stream(method, path, **options) as response:
            return response.read()

    def persist(self, request: Callable[[], T], progress: Callable[[], tuple[int, ...]] = tuple) -> T:
        """Make a request that is safe to repeat, waiting out a restart of the server or a dropped connection.

        It is given up if it gets nowhere although the server answers. A request that resumes has got
        somewhere whenever `progress` grows.
        """
        furthest, failing_since = progress(), None
        while True:
            answered_at = self._answered_at
            try:
                return stoppable(request)
            except UnreachableError as error:
                if failing_since is None:
                    failing_since = time.monotonic()
                    log.warning("%s; trying again", error)
                if progress() > furthest:
                    furthest, failing_since = progress(), time.monotonic()
                    continue
                if answered_at - failing_since > STALL_S:
                    raise UnreachableError(f"a transfer got nowhere in {STALL_S:g} s: {error}") from error
                if time.monotonic() - failing_since >= self.patience_s:
                    raise
                time.sleep(_RETRY_PAUSE_S)

    def _refusal(self, response: httpx.Response) -> TestrackError:
        response.read()
        is_json = response.headers.get("content-type") == "application/json"
        detail = response.json().get("detail") if is_json else response.reason_phrase
        message = f"the server at {self.url} answered {response.status_code}: {detail}"
        if self._is_own and response.is_client_error:
            message = str(detail)
        usual = UnreachableError if response.is_server_error else InputError
        return _REFUSALS.get(response.status_code, usual)(message)
