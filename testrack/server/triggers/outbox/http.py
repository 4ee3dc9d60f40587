"""Requests to other services. No error shows a URL or a header, since either may be a secret."""

from typing import Any

import httpx

from testrack.core.errors import TestrackError

_TIMEOUT_S = 10


class ServiceError(TestrackError):
    """Another service is out of reach, or refused."""


def request(service: str, method: str, url: str, **options: Any) -> httpx.Response:
    tls = url.lower().startswith("https:")
    try:
        return httpx.request(method, url, timeout=_TIMEOUT_S, verify=tls, trust_env=tls, **options)
    except httpx.HTTPError as error:
        raise ServiceError(f"cannot reach {service}: {type(error).__name__}") from None
