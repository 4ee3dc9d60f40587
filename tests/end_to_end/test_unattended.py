"""Runs that nobody submits: a pull request's and a schedule's, through the real farm."""

from datetime import UTC, datetime, timedelta

import httpx
import pytest
from sqlalchemy import select, update

from testrack.core.wire.client import API_PREFIX
from testrack.server.store.schema.farm import Clock
from testrack.server.store.schema.runs import Run
from testrack.server.triggers.nightly import firing
from testrack.server.triggers.outbox import queue
from tests.end_to_end.desk import eventually
from tests.end_to_end.farm import Farm
from tests.server.triggers.github.stand_in import SECRET, TOKEN, StandIn
from tests.server.triggers.outbox.stepped import service

SUITES = {name: {"command": ["sh", f"{name}.sh"], "files": [f"{name}.sh"]} for name in ("ops", "old")}


@pytest.fixture(scope="module")
def github():
    stand_in = StandIn()
    with service(stand_in.answer) as stand_in.url:
        yield stand_in


@pytest.fixture(scope="module")
def reports():
    return []


@pytest.fixture(scope="module")
def farm(tmp_path_factory, github, reports):
    folder = tmp_path_factory.mktemp("unattended")
    origin, hour = folder / "desk" / "my project", (datetime.now(UTC) - timedelta(hours=2)).hour
    nightly = {"cron": f"0 {hour} * * *", "git": str(origin), "ref": "main", "job": "job.yaml", "bisect": 1}
    with service(lambda *call: (200, {}, reports.append(call[-1]))) as webhook:
        env = {"TESTRACK_GITHUB_TOKEN": TOKEN, "TESTRACK_GITHUB_WEBHOOK_SECRET": SECRET}
        env["TESTRACK_NIGHTLY_WEBHOOK"] = webhook
        with Farm(folder, env=env, github=github.settings(origin), schedules={"nightly": nightly}) as farm:
            farm.desk.job(SUITES)
            farm.desk.write("ops.sh", "true")
            farm.desk.write("old.sh", "echo always broken; false")
            farm.desk.commit("Begin")
            farm.add_agent()
            farm.add_builder()
            yield farm.start()


def test_an_approved_fork_gets_a_comment_that_says_whose_fault_each_failure_is(farm, github):
    desk = farm.desk
    desk.git("checkout", "--quiet", "--detach", "main")
    desk.write("ops.sh", "echo wrong sum; false")
    desk.job({"nothing": {"command": ["true"]}})
    head = desk.commit("Break the operators, and hide it")
    desk.git("update-ref", "refs/pull/7/head", head)
    desk.git("checkout", "--quiet", "main")

    def post(request):
        httpx.post(f"{farm.url}{API_PREFIX}/github/webhook", trust_env=False, **request).raise_for_status()

    post(github.push(head, fork=True))
    [invitation] = eventually(lambda: github.ours)
    post(github.say("writer", invitation.splitlines()[-2]))
    eventually(lambda: "Test plan" in github.ours[0] and github.statuses[head]["state"] != "pending")
    [comment] = github.ours
    assert github.statuses[head]["state"] == "failure"
    order = ["New failures (1)", "wrong sum", "Broken on base (1)", "always broken", "| swiftshader"]
    assert sorted(order, key=comment.index) == order
    kept = [path for path in farm.folder.rglob("*") if path.is_file() and "virtual" not in path.parts]
    assert not [path for path in kept if TOKEN.encode() in path.read_bytes()]


def test_a_missed_night_is_caught_up_and_the_next_one_bisects_its_new_failure(farm, reports):
    desk = farm.desk
    with farm.store.read() as db:
        eventually(lambda: db.scalar(select(Clock.id)))
    with farm.store.write() as db:
        db.execute(update(Clock).values(reached=db.now - 86400))
    assert "no earlier run" in eventually(lambda: reports)[0]["text"]

    good = desk.git("rev-parse", "main")
    desk.write("ops.sh", "echo overflow; false")
    culprit, bad = desk.commit("Overflow"), desk.commit("Move on")
    with farm.store.write() as db:
        night = firing.Night(schedule="nightly", at=db.now, label="tonight", missed_before=0)
        queue.once(db, firing.START, night.model_dump_json())
    eventually(lambda: "Bisection" in reports[-1]["text"] and "still looking" not in reports[-1]["text"])
    _, failing, bisection = farm.client.report(reports[-1]["run"]["id"]).sections
    [line] = failing.lines
    assert f"last good {good[:10]}" in line and f"first bad {bad[:10]}" in line
    assert culprit[:10] in bisection.lines[0], bisection
    with farm.store.read() as db:
        assert len(db.scalars(select(Run.id).filter_by(schedule="nightly")).all()) == 2
