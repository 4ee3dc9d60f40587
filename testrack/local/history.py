"""The runs in this machine's home, served for reading on loopback."""

import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from fastapi import APIRouter, HTTPException, Response

from testrack.core.wire.broker import Broker
from testrack.messages.tokens import TokenRole
from testrack.server.api.app import create_app
from testrack.server.api.backend import Backend
from testrack.server.api.serving import serving
from testrack.server.reconciler import Reconciler
from testrack.server.runs.scopes import clear_abandoned
from testrack.server.store import tokens
from testrack.server.store.database import Store
from testrack.server.web import site
from testrack.server.web.pages import COOKIE, PageRoute, redirect

_HOST = "127.0.0.1"


class LocalDashboard(NamedTuple):
    url: str
    token: str
    link: str
    """It signs its visitor in."""
    single_use_link: str
    """For a browser's command line, which other users can read."""


@contextmanager
def served_history(home: Path, port: int = 0) -> Iterator[LocalDashboard]:
    token, single_use = tokens.draw(), tokens.draw()
    unused = [single_use]
    entrance = APIRouter(route_class=PageRoute)

    @entrance.get("/enter")
    async def enter(code: str = "") -> Response:
        if unused and secrets.compare_digest(code.encode(), single_use.encode()):
            unused.clear()
        elif not secrets.compare_digest(code.encode(), token.encode()):
            raise HTTPException(403, "This link is used up. Open the one that `testrack dashboard` printed.")
        response = redirect("/")
        response.set_cookie(COOKIE, token, httponly=True, samesite="lax")
        return response

    with closing(Store(home)) as store:
        clear_abandoned(store)
        idle = Reconciler(store, Broker("memory://"), lease_s=0)  # It is never started.
        app = create_app(Backend(store=store, reconciler=idle, own_token=token, own_role=TokenRole.READ))
        site.add_to(app)
        app.include_router(entrance)
        with serving(app, _HOST, port) as bound:
            url = f"http://{_HOST}:{bound}"
            yield LocalDashboard(url, token, f"{url}/enter?code={token}", f"{url}/enter?code={single_use}")
