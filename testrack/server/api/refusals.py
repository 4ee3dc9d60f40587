"""How the API says no: a status, and one line of text in `detail`."""

import logging
from collections.abc import Callable

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from starlette.requests import ClientDisconnect

from testrack.core.errors import InputError
from testrack.core.home import is_disk_full
from testrack.server.store.failures import DatabaseError, StoreFullError
from testrack.server.syncs import ProtocolError

_STATUSES = {
    InputError: 400,
    ClientDisconnect: 400,
    ProtocolError: 403,  # The one status on which a worker of any release shows the reason, and ends.
    RequestValidationError: 422,
    ValidationError: 422,
    DatabaseError: 503,
    OSError: 503,
}
_MOST_REASONS = 5

log = logging.getLogger(__name__)


class Refusal(BaseModel):
    detail: str


def answer_errors(app: FastAPI) -> None:
    for error, status in _STATUSES.items():
        app.add_exception_handler(error, _answering(status))


async def strict_json(request: Request) -> None:
    """A dependency. FastAPI's parser lets through NaN and half a surrogate pair, which cannot be stored."""
    try:
        from_json(await request.body(), allow_inf_nan=False)
    except ValueError as error:
        raise InputError(f"the body is not JSON: {error}") from None


def _answering(status: int) -> Callable[[Request, Exception], Response]:
    def answer(request: Request, error: Exception) -> Response:
        if is_disk_full(error):
            store = request.app.state.backend.store
            store.on_failure(error := StoreFullError(store.home))
        if status >= 500:
            log.warning("%s", error)
        body = Refusal(detail=_reason(error)).model_dump_json()
        return Response(body, status, media_type="application/json")

    return answer


def _reason(error: Exception) -> str:
    if not isinstance(error, RequestValidationError | ValidationError):
        return str(error)
    faults = error.errors()[:_MOST_REASONS]
    return "; ".join(f"{'.'.join(map(str, each['loc'])) or 'JSON'}: {each['msg']}" for each in faults)
