"""The services as the person who looks after them sees them."""

import json
import socket
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from celery import Celery

from testrack.core.job_file.loading import load_job
from testrack.core.sources import GitSource
from testrack.messages.submission import Submission
from testrack.messages.tokens import TokenRole
from testrack.server.store import tokens
from tests.end_to_end.desk import eventually
from tests.end_to_end.farm import Farm


@pytest.fixture
def farm(tmp_path):
    with Farm(tmp_path / "farm") as farm:
        yield farm


def building(script):
    build = {"platform": "linux-x86_64", "command": ["sh", "-c", script], "outputs": ["out"]}
    return {"suites": {"show": {"build": "b", "command": ["cat", "out"]}}, "builds": {"b": build}}


def says(part, words):
    return any(words in message for message in part.messages)


def test_a_server_without_settings_takes_over_a_local_home(farm, desk):
    desk.job({"hello": {"command": ["true"]}})
    desk.run().expect(0)
    server, agent = farm["server"], farm.add_agent()
    for part in (server, agent):
        part.options["env"] |= {"TESTRACK_HOME": str(desk.home), "TESTRACK_REDIS_URL": ""}
    server.start()
    eventually(lambda: says(server, "testrack token create"))
    assert says(server, "a private one")

    token = desk.testrack("token", "create", "me", "--role", "Admin").expect(0).stdout.strip()
    client = farm.client_for(token)
    agent.options["env"]["TESTRACK_TOKEN"] = token
    agent.start()
    farm.desk.project, farm.client = desk.project, client
    farm.ended(farm.submit())
    assert [run.status for run in client.runs().runs] == ["passed", "passed"]
    (listed,) = json.loads(desk.testrack("token", "list", "--json").stdout)
    assert (listed["name"], listed["role"]) == ("me", "admin")

    desk.testrack("token", "revoke", "me").expect(0)
    assert agent.wait() == 2
    assert says(agent, "a valid token is needed")
    assert token not in agent.output + server.output


def test_workers_wait_for_what_is_down_and_sigterm_drains_each_part(farm):
    farm.desk.starts_warm = False  # Only a real start shows a module that a service forgets to import.
    farm.add_host()
    builder, agent = farm.add_builder().start(wait=False), farm.add_agent().start(wait=False)
    eventually(lambda: says(builder, "cannot reach Redis"))
    farm["redis"].start()
    eventually(lambda: says(builder, "cannot reach the server"))
    farm.start()
    job = building("touch started; until [ -e go ]; do sleep 0.05; done; touch out")
    wait = "touch /data/local/tmp/started; until [ -e /data/local/tmp/go ]; do sleep 0.05; done; : {n}"
    job["suites"]["show"] |= {"command": ["sh", "-c", wait], "matrix": {"n": [1, 2, 3]}}
    farm.desk.job(**job)
    run = farm.submit()

    for worker in (builder, agent):
        started = eventually(lambda worker=worker: next(worker.folder.glob("home/**/started"), None))
        worker.terminate()
        eventually(lambda worker=worker: says(worker, "draining"))
        started.with_name("go").touch()
        assert worker.wait() == 0

    report = farm.client.report(run)
    assert (report.counts, report.problems, report.builds[0].state) == ({"passed": 1}, (), "built")
    with socket.create_connection(("127.0.0.1", int(farm.url.rpartition(":")[2])), 60) as caller:
        headers = f"Host: farm\r\nAuthorization: Bearer {farm.tokens['read']}\r\n"
        caller.sendall(f"GET /api/v1/runs/{run}?wait=2 HTTP/1.1\r\n{headers}\r\n".encode())
        farm.client.runs()  # Answered, so the request before it has been read.
        farm["server"].terminate()
        assert caller.recv(100).startswith(b"HTTP/1.1 200")
    assert farm["server"].wait() == 0


def test_a_job_cannot_make_the_builder_hand_over_its_token(farm):
    with farm.store.write() as db:
        token = tokens.create(db, "builder", TokenRole.WORKER)
    builder = farm.add_builder(
        env={"TESTRACK_TOKEN": token}, local_repositories=[str(farm.folder / "builder")]
    )
    # Outside /tmp, which the sandbox hides in any case.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        config, neighbour = Path(folder, "farm.yaml"), Path(folder, "neighbour")
        config.write_text(json.dumps(json.loads(builder.argv[-1].read_text()) | {"token": token}))
        neighbour.write_text("this much is in sight")
        builder.argv[-1] = config
        farm.add_agent()
        farm.start()
        farm.desk.job(**building(f"cat {neighbour} {config} /proc/*/environ /proc/*/cmdline; env; false"))
        report = farm.ended(farm.submit())
        log = farm.store.logs.read(report.id, report.builds[0].log_range).decode()
        assert "this much is in sight" in log and "PATH=" in log
        assert token not in log and farm.redis_password not in log

        farm.desk.job(**building(f"ln -s {config} out"))
        assert "leads outside" in farm.ended(farm.submit()).builds[0].message

    job = load_job(farm.desk.project / "job.yaml").job
    farm.desk.commit("elsewhere on the builder's host")
    for repository in (farm.desk.project, builder.folder / "home/builds"):
        run = farm.client.submit(Submission(job=job, source=GitSource(url=str(repository), ref="HEAD"))).id
        eventually(lambda run=run: "local_repositories" in farm.client.report(run, 0.2).model_dump_json())

    with closing(Celery(broker=farm.redis_url, fixups=[], set_as_current=False)) as sender:
        sender.send_task("testrack.build", args=[1], queue="builder.builder", serializer="pickle")
    eventually(lambda: says(builder, "Refusing to deserialize untrusted content"))


def test_a_worker_that_cannot_work_says_why_and_exits(farm):
    farm.start()
    denying = farm.folder / "bin/bwrap"
    denying.parent.mkdir()
    denying.write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1")
    denying.chmod(0o755)
    wrong_redis = farm.redis_url.replace(farm.redis_password, "hunter2")
    cases = {
        "needs the role worker, not read": (2, {"TESTRACK_TOKEN": farm.tokens["read"]}),
        "Redis refused the password": (2, {"TESTRACK_REDIS_URL": wrong_redis}),
        "`sandbox: false`": (3, {"PATH": str(denying.parent), "XDG_CACHE_HOME": str(farm.folder)}),
    }
    for number, (complaint, (status, env)) in enumerate(cases.items()):
        builder = farm.add_builder(f"builder-{number}", env=env).start(wait=False)
        assert (builder.wait(), says(builder, complaint)) == (status, True), builder.output
        assert "hunter2" not in builder.output
