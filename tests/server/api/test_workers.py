from contextlib import closing

import pytest
from fastapi import FastAPI

from testrack.core.errors import InputError
from testrack.core.sources import GitSource
from testrack.core.wire.client import ServerConnection
from testrack.core.wire.events import Done, Listed
from testrack.core.wire.sync import PROTOCOL, LeaseReport, Sync, SyncReply
from testrack.core.wire.uplink import Uplink
from testrack.core.wire.work import CheckoutWork, Order
from testrack.server.api.serving import serving
from testrack.server.runs import builds
from testrack.server.runs.leasing import leases
from testrack.server.store.schema.runs import Run
from tests.server.runs.steps import PHONE, Steps


def test_a_report_that_trips_the_server_ends_its_run_and_is_not_resent_for_ever(api):
    steps = Steps(api.store)
    lease_id = steps.reconcile()
    api.store.blobs.path(steps.tell(lease_id).work.payload.bundle).unlink()
    api.store.bundle.cache_clear()

    listed = Listed(tests=["a"], needs_shaders={"a": ["a.spv"]})
    report = LeaseReport(id=lease_id, holder="first", events=[listed, Done()], idle=True)
    sync = Sync(role="agent", name="lab", clock=0, slots=1, leases=[report])
    answer = api.ask("POST", "/api/v1/workers/sync", "worker", content=sync.model_dump_json())

    assert SyncReply.model_validate_json(answer.content).leases["first"].order is Order.STOP
    assert "is damaged or gone" in steps.read()[0].errors[0]


def post(api, **sync):
    return api.ask("POST", "/api/v1/workers/sync", "worker", json={"clock": 0, "slots": 1} | sync)


def test_an_agent_that_is_too_old_is_told_so_and_so_is_whoever_waits_for_it(api):
    steps = Steps(api.store)
    with api.store.write() as db:
        leases.expire(db, db.now + 1)
    phone, unknown = PHONE.model_dump(mode="json"), {"id": 1, "holder": "h", "events": [{"kind": "gone"}]}

    answer = post(api, role="agent", name="lab", devices=[phone], leases=[unknown])

    told = "agent lab is too old for this server; upgrade Testrack on its host"
    assert (answer.status_code, told in answer.json()["detail"]) == (403, True)
    assert told in api.ask("GET", "/api/v1/devices").json()[0]["health"]["reason"]
    assert steps.reconcile() is None
    assert told in steps.read()[0].waiting
    steps.sync()
    assert steps.reconcile()


def test_a_run_says_that_its_only_builder_is_too_old(api):
    steps = Steps(api.store)
    assert post(api, role="builder", name="old").status_code == 403
    with api.store.write() as db:
        work = CheckoutWork(source=GitSource(url="/nowhere", ref="main"))
        builds.enqueue(db, db.get_one(Run, steps.run_id), builds.CHECKOUT, work)
    steps.reconcile()
    assert "builder old is too old" in steps.read()[0].waiting


def test_an_old_twin_leaves_the_holder_of_its_name_alone(api):
    steps = Steps(api.store)
    lease_id = steps.reconcile()
    assert post(api, role="agent", name="lab", devices=[]).status_code == 403
    assert steps.tell(lease_id).work


def test_a_newer_worker_is_told_to_upgrade_the_server(api):
    answer = post(api, protocol=PROTOCOL + 1, role="something new")
    assert (answer.status_code, "upgrade the server" in answer.json()["detail"]) == (403, True)


def test_a_worker_that_meets_an_older_server_signs_off_and_stops():
    app, slots = FastAPI(), []

    @app.post("/api/v1/workers/sync")
    def as_the_first_release_answers(sync: dict):
        slots.append(sync["slots"])
        return {"leases": {}, "pace": {"gather_s": 1, "heartbeat_s": 1}}

    with (
        serving(app, "127.0.0.1", 0, drain=True) as port,
        closing(ServerConnection(f"http://127.0.0.1:{port}", "token")) as connection,
        pytest.raises(InputError, match="older Testrack than this builder; upgrade the server"),
        Uplink(connection, "builder", "lab", slots=1).connected(),
    ):
        pass
    assert slots == [1, 0]
