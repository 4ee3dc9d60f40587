"""The application: its routes, errors and limits."""

from fastapi import FastAPI
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from testrack.core.wire.client import API_PREFIX
from testrack.server.api import blobs, devices, runs, workers
from testrack.server.api.backend import Backend
from testrack.server.api.refusals import Refusal, answer_errors

_BODY_BYTES = 8 << 20
_LARGER_BODIES = {f"{API_PREFIX}/workers/sync": 256 << 20, f"{API_PREFIX}/blobs": 1 << 40}
"""These two routes check the token before they read, and an upload's limit is on each blob."""


def create_app(backend: Backend) -> FastAPI:
    """What a run needs. A farm adds its dashboard, which a local run starts sooner without."""
    app = FastAPI(title="Testrack", version="1", openapi_url=None, responses={"4XX": {"model": Refusal}})
    app.state.backend = backend
    for module in (workers, runs, blobs, devices):
        app.include_router(module.router, prefix=API_PREFIX)
    answer_errors(app)
    app.add_middleware(_BodyLimits)
    return app


class _BodyLimits:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        limit = _LARGER_BODIES.get(scope.get("path", ""), _BODY_BYTES)
        await RequestBodyLimitMiddleware(self._app, max_body_size=limit)(scope, receive, send)
