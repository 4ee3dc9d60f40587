"""The route that GitHub calls. It only notes the request: GitHub waits ten seconds, and never retries."""

import hmac
from typing import Annotated
from urllib.parse import unquote_plus

import fastapi
from fastapi import APIRouter, Depends, Header, HTTPException

from testrack.core.errors import InputError
from testrack.server.store.database import Store
from testrack.server.triggers.github.events import request_in
from testrack.server.triggers.github.settings import GitHubSettings
from testrack.server.triggers.github.starting import CONSIDER
from testrack.server.triggers.outbox import queue

_FORM = b"payload="
_Header = Annotated[str, Header()]


def router(store: Store, settings: GitHubSettings) -> APIRouter:
    if not settings.webhook_secret:
        raise InputError("github: `webhook_secret` is missing; set TESTRACK_GITHUB_WEBHOOK_SECRET")
    secret = settings.webhook_secret.encode()
    routes = APIRouter(prefix="/github", tags=["github"])

    async def signed_body(request: fastapi.Request, x_hub_signature_256: _Header = "") -> bytes:
        body = await request.body()
        expected = "sha256=" + hmac.new(secret, body, "sha256").hexdigest()
        if not hmac.compare_digest(x_hub_signature_256.encode(), expected.encode()):
            raise HTTPException(401, "the signature is wrong; give the webhook the farm's webhook_secret")
        return body

    @routes.post("/webhook", status_code=202)
    def receive(body: Annotated[bytes, Depends(signed_body)], x_github_event: _Header = "") -> str:
        """Needs no token: GitHub signs the body."""
        if x_github_event not in ("pull_request", "issue_comment"):
            return "ignored"
        # A new webhook sends a form unless it is told to send JSON.
        payload = unquote_plus(body.removeprefix(_FORM).decode()) if body.startswith(_FORM) else body
        if (request := request_in(payload, settings)) is None:
            return "ignored"
        with store.write() as db:
            queue.once(db, CONSIDER, request.model_dump_json())
        return "accepted"

    return routes
