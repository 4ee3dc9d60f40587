from contextlib import ExitStack, closing

import httpx
import pytest

from testrack.core.wire.client import API_PREFIX
from testrack.server.api.app import create_app
from testrack.server.api.backend import Backend
from testrack.server.api.serving import serving
from testrack.server.store.database import Store
from testrack.server.triggers.github import webhook
from tests.server.triggers.github.stand_in import SECRET, TOKEN, StandIn
from tests.server.triggers.outbox.stepped import SteppedServer, service


class Hub(SteppedServer):
    def post(self, request):
        return httpx.post(self.webhook, verify=False, trust_env=False, timeout=60, **request)

    def deliver(self, *requests):
        for request in requests:
            self.post(request).raise_for_status()
            self.work()

    @property
    def tested(self):
        return [(run.submission.source.ref, run.status) for run in self.runs]


@pytest.fixture
def github():
    stand_in = StandIn()
    with service(stand_in.answer) as stand_in.url:
        yield stand_in


@pytest.fixture
def open_hub(tmp_path, desk, github, request):
    """A test that takes `database` runs on both kinds."""
    url = request.getfixturevalue("database") if "database" in request.fixturenames else None
    desk.job({"ops": {"command": ["true"]}})
    desk.commit("Begin")

    def open_one(**keys):
        store = stack.enter_context(closing(Store(tmp_path / "server", url)))
        hub = Hub(store, github=github.settings(desk.project, token=TOKEN, webhook_secret=SECRET, **keys))
        app = create_app(Backend(store=store, reconciler=None))
        app.include_router(webhook.router(store, hub.settings.github), prefix=API_PREFIX)
        port = stack.enter_context(serving(app, "127.0.0.1", 0, drain=True))
        hub.webhook = f"http://127.0.0.1:{port}{API_PREFIX}/github/webhook"
        return hub

    with ExitStack() as stack:
        yield open_one
