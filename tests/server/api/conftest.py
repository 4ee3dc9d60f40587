from contextlib import closing
from dataclasses import dataclass

import httpx
import pytest
from fastapi import FastAPI

from testrack.core.wire.broker import Broker
from testrack.farm.server import farm_app
from testrack.farm.settings import Settings
from testrack.messages.tokens import TokenRole
from testrack.server.api.backend import Backend
from testrack.server.api.serving import serving
from testrack.server.reconciler import Reconciler
from testrack.server.store import tokens
from testrack.server.store.database import Store

MAX_BLOB_BYTES = 1000


@dataclass
class Served:
    app: FastAPI
    store: Store
    http: httpx.Client
    tokens: dict

    def ask(self, method, path, role="admin", **options):
        """`role` can also be a token, or None."""
        token = self.tokens.get(role, role)
        headers = {"sec-fetch-site": "same-origin"} | ({"authorization": f"Bearer {token}"} if token else {})
        return self.http.request(method, path, headers=headers, **options)


@pytest.fixture
def api(tmp_path):
    """A farm's whole application, with nothing to move its runs."""
    settings = Settings(github={"repository": "a/b", "job": "job.yaml", "webhook_secret": "secret"})
    with closing(Store(tmp_path)) as store, closing(Broker(f"redis+socket://{tmp_path}/none")) as broker:
        with store.write() as db:
            issued = {role: tokens.create(db, role, role) for role in TokenRole}
        backend = Backend(
            store=store, reconciler=Reconciler(store, broker, 60), max_blob_bytes=MAX_BLOB_BYTES
        )
        app = farm_app(settings, backend)
        with (
            serving(app, "127.0.0.1", 0, drain=True) as port,
            httpx.Client(
                base_url=f"http://127.0.0.1:{port}", trust_env=False, verify=False, timeout=60
            ) as http,
        ):
            yield Served(app, store, http, issued)
