"""A farm as its users see it."""

import json
import subprocess

import pytest
import yaml

from testrack.cli.settings import load_settings
from tests.end_to_end.desk import REPOSITORY
from tests.end_to_end.farm import Farm

LIMIT_BYTES = 8 << 20
BUILD = {"platform": "linux-x86_64", "command": ["cp", "input", "output"], "outputs": ["output"]}


@pytest.fixture
def farm(tmp_path, database, desk):
    with Farm(tmp_path / "farm", database=database, server={"max_file_size": LIMIT_BYTES}) as farm:
        farm.desk.project = desk.project
        yield farm


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*")}


def test_a_run_across_processes_gives_what_a_local_run_gives(farm, desk, scripted, database):
    farm.add_builder()
    farm.add_agent("lab", virtual=None, connect=farm.add_host().address, attached=database is None)
    farm.start()
    desk.write("input", "built\n")
    # The server would refuse this file, so the run can start only if what it has is not sent again.
    farm.store.blobs.put_file(desk.write("large", "x" * (LIMIT_BYTES + 1)))
    suites = {
        "unit": scripted("A.good=pass;A.bad=fail;A.crash=segv"),
        "copy": {"build": "b", "command": ["cp", "output", "dump"], "pull": ["dump"]},
        "binary": {"command": ["sh", "-c", r"printf 'a\0b\377'; exit 1"]},
    }
    desk.job(suites, builds={"b": BUILD})

    remote = farm.run().expect(1)

    expected = {"A.good": "passed", "A.bad": "failed", "A.crash": "crashed", "copy": "passed"}
    assert remote.outcomes == expected | {"binary": "failed"}
    assert {result["device"] for result in remote.results.values()} == {f"lab/{farm['host'].address}"}
    assert [path.read_text() for path in remote.out.glob("files/**/dump")] == ["built\n"]
    again = farm.ended(farm.client.rerun(1).id)
    assert (again.counts, again.status) == ({"new": 3}, "failed")
    if database is None:
        local = desk.run().expect(1)
        assert local.outcomes == remote.outcomes
        assert len(files_in(local.out)) == len(files_in(remote.out))
        assert {path.name for path in local.out.iterdir()} == {path.name for path in remote.out.iterdir()}


def test_runs_are_listed_shown_cancelled_rerun_and_followed(tmp_path):
    with Farm(tmp_path) as farm:
        farm.start()
        farm.desk.job({"hello": {"command": ["true"]}})
        farm.submit(branch="main")
        assert "1      cancelled" in farm.testrack("runs", "cancel", 1).expect(0).stdout
        assert "the run was cancelled" in farm.testrack("runs", "show", 1).expect(3).stdout
        farm.add_agent().start()
        assert json.loads(farm.testrack("runs", "rerun", 1, "--json").expect(0).stdout)["id"] == 2
        followed = farm.testrack("runs", "follow", 2, "--json", "--out", farm.desk.out).expect(0)
        assert [result["device"] for result in json.loads(followed.stdout)["results"]] == [
            "agent/swiftshader-1"
        ]
        assert followed.outcomes == {"hello": "passed"}
        listed = farm.testrack("runs", "list", "--limit", 1).expect(0).stdout
        assert "job; main; 1 passed; rerun of 1" in listed and "--before 2" in listed


def test_the_compose_file_starts_the_commands_tested_here_and_exposes_only_the_server():
    folder = REPOSITORY / "docker"
    compose = yaml.safe_load((folder / "compose.yaml").read_text())
    services = compose["services"]
    built = {name: service for name, service in services.items() if "build" in service}
    assert {service["command"][0] for service in built.values()} == {"server", "builder", "agent", "host"}
    for service in built.values():
        assert f" AS {service['build']['target']}\n" in (folder / "Dockerfile").read_text()
    assert [port for service in services.values() for port in service.get("ports", ())] == [
        "127.0.0.1:8750:8750"
    ]
    for address in load_settings(folder / "farm.yaml").agent.connect:
        name, port = address.split(":")
        assert services[name]["command"][-1].endswith(f":{port}")
        assert all(compose["networks"][network]["internal"] for network in services[name]["networks"])
        assert set(services[name]["networks"]) <= set(services["agent"]["networks"])


def test_docker_compose_accepts_the_file():
    script = "docker compose version || exit 77; REDIS_PASSWORD=a POSTGRES_PASSWORD=b docker compose config"
    done = subprocess.run(["sh", "-c", script], cwd=REPOSITORY / "docker", capture_output=True, timeout=60)
    if done.returncode == 77:
        pytest.skip("Docker Compose is not installed")
    assert done.returncode == 0, done.stderr
