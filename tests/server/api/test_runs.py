import hashlib
import json
from contextlib import closing

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import text

from testrack.core.wire.client import ServerConnection
from testrack.core.wire.events import Done, Listed
from testrack.core.wire.sync import Sync
from testrack.core.wire.uplink import Uplink
from testrack.server.api import runs as routes
from testrack.server.runs.submitting import new_run
from testrack.server.store.schema.runs import Run
from tests.server.api.conftest import MAX_BLOB_BYTES
from tests.server.runs.steps import Steps

FILE = {"sha256": hashlib.sha256(b"data").hexdigest(), "size": 4}


def upload(api, content, name=None):
    name = name or hashlib.sha256(content).hexdigest()
    return name, api.ask("POST", "/api/v1/blobs", content=f"{name} {len(content):016x}\n".encode() + content)


def submit(api, bundle=None, files=(), **fields):
    upload(api, b"data")
    digest, _ = upload(api, json.dumps(bundle or {"files": {"a": FILE}}).encode())
    job = {"name": "job", "suites": {"s": {"command": ["true"], "files": files}}}
    source = {"kind": "snapshot", "bundle": digest}
    return api.ask("POST", "/api/v1/runs", json={"job": job, "source": source, **fields})


@pytest.mark.parametrize(
    ("content", "name", "complaint"),
    [
        (b"forged", FILE["sha256"], "has the SHA-256"),
        (b"x", "../escaped".ljust(64, "x"), "has the SHA-256"),
        (b"x" * (MAX_BLOB_BYTES + 1), None, "limit is 1,000"),
    ],
    ids=["forged", "escaping", "large"],
)
def test_a_bad_upload_is_refused_and_leaves_nothing(api, content, name, complaint):
    _, response = upload(api, content, name)
    assert (response.status_code, complaint in response.text) == (400, True)
    assert not [*api.store.blobs.root.iterdir(), *api.store.home.glob("escaped*")]


def test_a_submission_that_reaches_outside_its_folder_or_lacks_a_file_is_refused(api):
    refusals = {
        "plain relative path": submit(api, {"files": {"../a": FILE}}),
        "'/a' is not": submit(api, {"files": {"/a": FILE}}),
        "beneath a symbolic link": submit(api, {"files": {"up/a": FILE}, "links": {"up": ".."}}),
        "outside the source": submit(api, files=["../a"]),
        "but its bundle says 5": submit(api, {"files": {"a": FILE | {"size": 5}}}),
        "both a file and a folder": submit(api, {"files": {"a": FILE, "a/b/c": FILE}}),
        "only the server starts": submit(api, schedule="nightly"),
        "upload the source first": submit(api, {"files": {"a": FILE | {"sha256": "0" * 64}}}),
    }
    for complaint, response in refusals.items():
        assert response.is_client_error and complaint in response.text, response.text
    assert api.ask("POST", "/api/v1/runs", content=b" " * (9 << 20)).status_code == 413
    assert api.ask("GET", "/api/v1/runs").json()["runs"] == []


def test_one_key_makes_one_run_and_runs_come_in_pages(api):
    assert [submit(api, key=key).json()["id"] for key in "abac"] == [1, 2, 1, 3]
    first = api.ask("GET", "/api/v1/runs?limit=2").json()
    last = api.ask("GET", f"/api/v1/runs?limit=2&before={first['next']}").json()
    assert [run["id"] for run in first["runs"] + last["runs"]] == [3, 2, 1]
    assert last["next"] is None


def test_a_key_never_gives_the_run_of_another_submission(api):
    assert submit(api, key="a").is_success
    assert submit(api, key="a", command=["from", "elsewhere"]).json()["id"] == 1
    for part, other in {"job": {"files": ["a"]}, "source": {"bundle": {"files": {"b": FILE}}}}.items():
        response = submit(api, key="a", **other)
        assert (response.status_code, f"another {part}" in response.text) == (409, True)


def test_a_callers_key_cannot_take_the_place_of_the_servers_own(api):
    submit(api, key="schedule/nightly/0")
    with api.store.write() as db:
        night = db.get_one(Run, 1).submission.model_copy(update={"key": "schedule/nightly/0"})
        assert new_run.submit(db, night).id == 2


@pytest.mark.parametrize(
    ("body", "status", "complaint"),
    [
        (b'{"key": "\\ud800"}', 400, "not JSON"),
        (b'{"pr": NaN}', 400, "not JSON"),
        (b'{"job": {"name": "a", "suits": {}}}', 422, 'body.job.suits: unknown key "suits"'),
    ],
)
def test_a_malformed_body_is_refused_in_one_line(api, body, status, complaint):
    headers = {"authorization": f"Bearer {api.tokens['submit']}", "content-type": "application/json"}
    response = api.http.post("/api/v1/runs", content=body, headers=headers)
    assert (response.status_code, complaint in response.json()["detail"]) == (status, True)


def test_a_run_whose_job_a_later_release_refuses_still_opens(api):
    submit(api, command=["testrack", "run"])
    api.ask("POST", "/api/v1/runs/1/cancel")
    with api.store.write() as db:
        db.execute(text("UPDATE runs SET submission = replace(submission, 'priority', 'urgency')"))
    for path in ("/api/v1/runs", "/api/v1/runs/1/results", "/runs/1"):
        assert api.ask("GET", path).is_success
    assert api.ask("GET", "/api/v1/runs/1").json()["command"] == ["testrack", "run"]
    assert "an older release stored" in api.ask("POST", "/api/v1/runs/1/rerun").json()["detail"]


def test_a_rerun_says_when_its_source_is_gone(api):
    submit(api)
    api.ask("POST", "/api/v1/runs/1/cancel")
    for blob in api.store.blobs.root.iterdir():
        blob.unlink()
    assert "damaged or no longer kept" in api.ask("POST", "/api/v1/runs/1/rerun").json()["detail"]


def test_the_device_of_a_stopped_agent_is_not_shown_as_ready(api):
    device = {"name": "phone", "health": {"state": "ready"}}
    for slots, state in ((1, "ready"), (0, "gone")):
        sync = Sync(role="agent", name="lab", clock=0, slots=slots, devices=[device])
        api.ask("POST", "/api/v1/workers/sync", content=sync.model_dump_json()).raise_for_status()
        assert api.ask("GET", "/api/v1/devices").json()[0]["health"]["state"] == state


def test_a_lease_gets_no_more_work_once_its_uplink_has_closed(api):
    with closing(ServerConnection(str(api.http.base_url), api.tokens["worker"])) as connection:
        uplink = Uplink(connection, "builder", "lab", slots=1)
        with uplink.connected():
            pass
        with uplink.lease(1) as lease:
            assert lease.next_work() is None


def test_metrics_follow_the_record(api):
    for _ in range(3):
        submit(api)
    api.ask("POST", "/api/v1/runs/1/cancel")
    sync = Sync(role="builder", name='odd "name"', clock=0, slots=1)
    api.ask("POST", "/api/v1/workers/sync", content=sync.model_dump_json())
    families = text_string_to_metric_families(api.ask("GET", "/metrics", "read").text)
    values = {
        (each.name, *each.labels.values()): each.value for family in families for each in family.samples
    }
    assert [values["testrack_runs", status] for status in ("queued", "cancelled", "passed")] == [2, 1, 0]
    assert values["testrack_worker_online", 'odd "name"', "builder"] == 1
    assert values[("testrack_longest_wait_seconds",)] > 0


def test_openapi_describes_the_public_routes_only(api):
    paths = api.ask("GET", "/api/v1/openapi.json", "read").json()["paths"]
    assert {"/api/v1/runs", "/api/v1/runs/{run_id}/results", "/api/v1/devices"} <= paths.keys()
    assert not [path for path in paths if "workers" in path or not path.startswith("/api/v1/")]


def test_a_follower_is_woken_by_a_run_that_ends_just_after_it_looked(api, monkeypatch):
    steps, look, was_time_up = Steps(api.store), routes._report, []
    lease_id = steps.reconcile()
    steps.tell(lease_id)
    steps.tell(lease_id, Listed(tests=()), Done())

    def look_and_end_the_run(backend, run_id, *, even_if_open):
        report = look(backend, run_id, even_if_open=even_if_open)
        was_time_up.append(even_if_open)
        backend.reconciler.reconcile()
        return report

    monkeypatch.setattr(routes, "_report", look_and_end_the_run)
    monkeypatch.setattr(routes, "_REREAD_S", 60)
    assert api.ask("GET", f"/api/v1/runs/{steps.run_id}?wait=30").json()["finished_at"]
    assert was_time_up == [False, False]
