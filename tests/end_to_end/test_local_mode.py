"""What `testrack run` starts, what it survives, and what it leaves."""

import signal
import sqlite3
from contextlib import closing

import psutil
import pytest

from tests.end_to_end.desk import eventually, is_alive

GATED = "touch /data/local/tmp/started; until [ -e /data/local/tmp/go ]; do sleep 0.05; done"
KILLS_ADBD = """
    id=$$
    until [ "$(cat /proc/$id/comm)" = adbd ]; do id=$(cut -d' ' -f4 /proc/$id/stat) || exit; done
    kill -9 $id; sleep 100
"""


def started(desk, count=1):
    """The disks of the devices on which the gated command has begun."""
    return eventually(
        lambda: (found := [p.parent for p in desk.home.rglob("started")])[count - 1 :] and found
    )


def listening_ports():
    return {each.laddr.port for each in psutil.net_connections() if each.status == "LISTEN"}


def named(process, name):
    ids = {child.pid for child in process.children(recursive=True)}
    return [
        each
        for each in psutil.process_iter(["name", "cmdline"])
        if each.pid in ids and each.info["name"] == name
    ]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_behind_when_the_command_is_stopped(desk, tmp_path_factory, how):
    scratch = tmp_path_factory.mktemp("longer than a socket's path may be " * 4)
    desk.env["TMPDIR"], desk.starts_warm = str(scratch), False
    desk.write("build.sh", "sleep 1000")
    desk.job(
        {"gated": {"command": ["sh", "-c", GATED]}, "later": {"build": "slow", "command": ["true"]}},
        builds={"slow": {"command": ["sh", "build.sh"], "outputs": ["never"]}},
    )
    process = desk.start_run()
    started(desk)
    eventually(lambda: ["sleep", "1000"] in [child.info["cmdline"] for child in named(process, "sleep")])
    children = process.children(recursive=True)
    assert named(process, "redis-server")
    assert named(process, "adbd")

    process.send_signal(how)
    stopped = desk.finish(process)

    eventually(lambda: not any(map(is_alive, children)))
    eventually(lambda: not any(scratch.iterdir()))
    if how == signal.SIGINT:
        assert stopped.expect(130).report["status"] == "cancelled"
        assert stopped.outcomes == {"gated": "not_run"}
    desk.job({"quick": {"command": ["true"]}})
    desk.starts_warm = True
    assert desk.run().expect(0).results["quick"]["device"] == "swiftshader-1"
    with closing(sqlite3.connect(desk.home / "testrack.db")) as database:
        assert database.execute("SELECT status FROM runs ORDER BY id").fetchall() == [
            ("cancelled",),
            ("passed",),
        ]


def test_two_runs_share_a_home_and_not_a_device(desk, tmp_path):
    desk.job({"gated": {"command": ["sh", "-c", GATED]}})
    processes = {out: desk.start_run(out=out) for out in (tmp_path / "a", tmp_path / "b")}
    processes[tmp_path / "b"].stdout.close()  # As `head` would. The run must still end with its results.
    for disk in started(desk, 2):
        (disk / "go").touch()
    runs = [desk.finish(process, out).expect(0) for out, process in processes.items()]

    assert {run.results["gated"]["device"] for run in runs} == {"swiftshader-1", "swiftshader-2"}


def test_a_run_survives_the_death_of_its_redis_and_of_its_device(desk):
    desk.job({"gated": {"command": ["sh", "-c", GATED]}, "other": {"command": ["true"]}})
    process = desk.start_run()
    [disk] = started(desk)
    for victim in named(process, "redis-server") + named(process, "adbd"):
        victim.kill()
    (disk / "go").touch()
    run = desk.finish(process).expect(0)

    assert [attempt["outcome"] for attempt in run.results["gated"]["attempts"]] == ["not_run", "passed"]
    assert run.results["gated"]["verdict"] is None
    assert [problem["blame"] for problem in run.report["problems"]] == ["incident"]


def test_a_test_that_takes_down_every_device_is_named_after_two(desk):
    desk.job(
        {
            "killer": {"command": ["sh", "-c", KILLS_ADBD]},
            "fine": {"command": ["true"]},
        }
    )
    run = desk.run(virtual="swiftshader=3").expect(1)

    assert run.outcomes == {"killer": "crashed", "fine": "passed"}
    assert len(run.results["killer"]["attempts"]) == 2
    assert "took down" in run.results["killer"]["note"]


def test_without_devices_it_says_so_and_starts_one(desk):
    port = desk.detach_phones()
    desk.job({"quick": {"command": ["true"]}})
    run = desk.testrack("run", "job.yaml", "--out", desk.out).expect(0)

    assert "No device is attached" in run.stderr
    assert run.results["quick"]["driver"] == "swiftshader"
    eventually(lambda: port not in listening_ports())  # A killed process takes a moment to close its files.


@pytest.mark.parametrize(
    ("job", "words", "said"),
    [
        (
            "name: x\nsuites:\n  a:\n    command: ['true']\n    timout: 1s\n",
            [],
            "job.yaml:5: suites.a.timout: unknown key",
        ),
        ("name: x\nsuites: {api: {command: ['true']}}", ["--suite", "apj"], 'did you mean "api"'),
        (
            "name: x\nsuites: {api: {command: ['true']}}",
            ["--virtual", "swiftshader=many"],
            "swiftshader=many",
        ),
    ],
)
def test_a_bad_job_or_command_line_exits_2_before_anything_starts(desk, job, words, said):
    desk.write("job.yaml", job)
    assert said in desk.run(*words).expect(2).stderr
    assert not desk.out.exists()
    assert not (desk.home / "testrack.db").exists()


def test_devices_and_doctor_describe_this_machine(desk):
    listing = desk.testrack("devices", "--virtual", "lavapipe").expect(0).stdout
    assert listing.startswith("lavapipe-1  ready")
    assert "llvmpipe" in listing

    assert "MISSING" not in desk.testrack("doctor").expect(0).stdout
    desk.env["XDG_CACHE_HOME"] = str(desk.project / "empty")
    assert "run `testrack setup`" in desk.testrack("doctor").expect(3).stdout
