"""The server: the API, the reconciler and the periodic work."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from fastapi import FastAPI

from testrack.core.wire.broker import Broker
from testrack.core.wire.client import API_PREFIX
from testrack.farm.periodic import Periodic, repeating
from testrack.farm.redis import redis_answers
from testrack.farm.settings import Settings
from testrack.farm.unattended import unattended_work
from testrack.server.api import operation
from testrack.server.api.app import create_app
from testrack.server.api.backend import Backend
from testrack.server.api.serving import serving
from testrack.server.reconciler import Reconciler
from testrack.server.runs.scopes import clear_abandoned
from testrack.server.store import retention, tokens
from testrack.server.store.database import Store
from testrack.server.triggers.github import webhook
from testrack.server.web import site

_WATCH_S = 1
_MINUTE_S = 60
_HOUR_S = 3600

log = logging.getLogger(__name__)


def open_store(settings: Settings, home: Path) -> Store:
    # Retention removes the files that its database does not name, so two databases must not share any.
    return Store(home / "server", settings.database) if settings.database else Store(home)


def farm_app(settings: Settings, backend: Backend) -> FastAPI:
    app = create_app(backend)
    app.include_router(operation.router)
    site.add_to(app)
    if settings.github:
        app.include_router(webhook.router(backend.store, settings.github), prefix=API_PREFIX)
    return app


@contextmanager
def running_server(settings: Settings, home: Path, redis_url: str) -> Iterator[None]:
    """When the block ends, the requests in flight are answered first."""
    own = settings.server
    redis_answers(redis_url)
    with ExitStack() as stack:
        enter = stack.enter_context
        store = enter(closing(open_store(settings, home)))
        reconciler = Reconciler(store, enter(closing(Broker(redis_url))), own.lease)
        backend = Backend(store=store, reconciler=reconciler, max_blob_bytes=own.max_file_size)
        port = enter(serving(farm_app(settings, backend), *own.listen, drain=True))
        enter(reconciler.running())
        enter(repeating(_periodic_work(settings, backend, redis_url)))
        log.info("listening on http://%s:%d", own.listen.host, port)
        with store.read() as db:
            if not tokens.listed(db):
                log.warning("nobody has a token yet; make one with `testrack token create NAME --role admin`")
        yield


def _watch_redis(url: str, reconciler: Reconciler) -> None:
    """It is said once for each outage. A refused password is one too."""
    answers = False
    try:
        answers = redis_answers(url, quietly=not reconciler.redis_answers)
    finally:
        reconciler.redis_answers = answers


def _periodic_work(settings: Settings, backend: Backend, redis_url: str) -> Iterator[Periodic]:
    yield Periodic("watching Redis", _WATCH_S, partial(_watch_redis, redis_url, backend.reconciler))
    yield Periodic("closing abandoned local runs", _MINUTE_S, partial(clear_abandoned, backend.store))
    yield Periodic("retention", _HOUR_S, partial(retention.enforce, backend.store, settings.server.retention))
    yield from unattended_work(settings, backend.store)
