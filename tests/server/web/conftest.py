"""A dashboard on the home of real local runs."""

import shutil
from contextlib import closing, contextmanager

import httpx
import pytest

from testrack.core.wire.broker import Broker
from testrack.farm.server import farm_app
from testrack.farm.settings import Settings
from testrack.local.private_redis import private_redis
from testrack.messages.tokens import TokenRole
from testrack.server.api.backend import Backend
from testrack.server.api.serving import serving
from testrack.server.reconciler import Reconciler
from testrack.server.store import tokens
from testrack.server.store.database import Store
from tests.browser import chromium, watched_page
from tests.end_to_end.desk import Desk
from tests.server.store.tables import METADATA
from tests.server.web.history import run_twice
from tests.server.web.played import Played


class Site:
    def __init__(self, backend, url):
        self.store, self.reconciler, self.url = backend.store, backend.reconciler, url
        with self.store.write() as db:
            self.tokens = {role: tokens.create(db, role, role) for role in TokenRole}

    def request(self, method, path, role="read", headers=None, **options):
        """As a browser that is signed in and on the dashboard would ask."""
        cookie = {"cookie": f"testrack_token={self.tokens[role]}"} if role else {}
        headers = cookie | ({"origin": self.url} if headers is None else headers)
        return httpx.request(
            method, self.url + path, headers=headers, timeout=60, trust_env=False, verify=False, **options
        )

    def get(self, path, role="read", **options):
        return self.request("GET", path, role, **options)

    def post(self, path, role, **options):
        return self.request("POST", path, role, **options)


@pytest.fixture(scope="session")
def past(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("past"))
    run_twice(desk)
    return desk


@pytest.fixture(scope="session")
def broker():
    with private_redis() as url, closing(Broker(url)) as connected:
        yield connected


@pytest.fixture
def site(past, broker, tmp_path):
    """Its reconciler does not run, so a new run stays in the queue."""
    shutil.copy(past.home / "testrack.db", tmp_path)
    for folder in ("blobs", "logs"):
        shutil.copytree(past.home / folder, tmp_path / folder)
    with served(Store(tmp_path), broker) as running:
        yield running


@pytest.fixture
def site_on_postgresql(site, broker, postgres):
    """Call it for a second site, with a copy of what `site` has by then."""

    def copy():
        store = Store(site.store.home, postgres.new_database())
        with site.store.read() as source, store.write() as db:
            for table in METADATA.sorted_tables:
                if table.name not in ("tokens", "pulses") and (
                    rows := source.execute(table.select()).mappings().all()
                ):
                    db.execute(table.insert(), rows)
        return served(store, broker)

    return copy


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, site):
    with watched_page(browser, "http://127.0.0.1:") as signed_in:
        signed_in.context.add_cookies(
            [{"name": "testrack_token", "value": site.tokens["admin"], "url": site.url}]
        )
        yield signed_in


@pytest.fixture
def played(site):
    return Played(site.store)


@contextmanager
def served(store, broker):
    backend = Backend(store=store, reconciler=Reconciler(store, broker, 60))
    app = farm_app(Settings(), backend)
    with closing(store), serving(app, "127.0.0.1", 0, drain=True) as port:
        yield Site(backend, f"http://127.0.0.1:{port}")
