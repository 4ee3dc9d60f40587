"""Runs on a real farm whose parts are killed, paused and starved. The test and the benchmark share it."""

import random
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import psutil
from sqlalchemy import func, select

from testrack.server.store.schema.work import Lease, Worker
from tests.end_to_end.desk import eventually
from tests.end_to_end.farm import Farm
from tests.end_to_end.faults import SteppingClock, bad_link, set_database_clock, small_disk

LEASE_S = 4
AGENTS = ("north", "south")
KILLS = ("builder", "server", "agent", "adbd", "adb server", "redis", "postgres")
FAULTS = (*KILLS, "paused agent", "paused server", "full disk", "bad link", "clock step", "twin agent")
LONG_FAULTS = ("frozen device", "paused redis", "replaced agent")
"""They take too long for the test suite."""
SOLE_HOLDER = "exec </data/local/tmp; flock -n 0 || { echo two holders; exit 1; }; seq 99; sleep 0.2 # {n}"
_GATE = "north/lavapipe-1"
_DISK_MEGABYTES = 256


@contextmanager
def chaotic_farm(folder, postgres, scripted_gtest, seed):
    clock = SteppingClock(folder / "clock")
    with ExitStack() as stack:
        enter = stack.enter_context
        farm = enter(
            Farm(folder, database=postgres.new_database(), env=clock.env, server={"lease": f"{LEASE_S}s"})
        )
        set_database_clock(farm.store, 0)
        disk, link = enter(small_disk(farm.server_home, _DISK_MEGABYTES)), enter(bad_link(farm.url))
        farm["server"].argv[:0] = disk.prefix
        env = clock.env | {"TESTRACK_URL": link.url}
        farm.add_agent("north", env=env, virtual="swiftshader=1,lavapipe=1")
        farm.add_agent("south", env=env)
        farm.add_builder(env=env)
        farm.desk.copy(scripted_gtest, "scripted")
        farm.start().add_twin("south", "twin")
        yield Chaos(farm, postgres, disk, link, clock, random.Random(seed))


class Chaos:
    def __init__(self, farm, postgres, disk, link, clock, chance):
        self._farm, self._postgres, self.chance = farm, postgres, chance
        self._disk, self._link, self._clock, self._ahead_s = disk, link, clock, 0

    def round(self, faults, tests):
        """One run of twice `tests` tests. Gives the faults that met it at work, and what went wrong.

        Its last test waits for a drained device, so the run outlasts the faults on a machine of any speed.
        Each fault waits for progress since the last one, so that no test is struck time after time.
        """
        farm = self._farm
        expected = self._write_job(tests)
        self._insist(farm.client.drain, _GATE, "until the last fault")
        run_id, struck, finished = farm.submit(), Counter(), {}
        passable = len(expected) - 2  # Less the broken test and the last.
        for fault in faults:
            eventually(partial(self._has_passed, run_id, min(len(finished) + 1, passable)), 180)
            finished |= {each.test: each for each in farm.client.results(run_id) if each.outcome == "passed"}
            struck[fault] += len(finished) < passable
            time.sleep(self.chance.uniform(0, 0.3))
            self._strike(fault)
        self._insist(farm.client.release, _GATE)
        report = farm.ended(run_id)
        results = list(farm.client.results(run_id))
        eventually(lambda: not self._ask(select(func.count()).select_from(Lease)))
        return struck, [*_wrongs(expected, finished, report, results), *self._tracebacks()]

    def _has_passed(self, run_id, count):
        report = self._farm.client.report(run_id, wait_s=0.2)
        return report.status.is_final or report.counts.get("passed", 0) >= count

    def _write_job(self, tests):
        desk = self._farm.desk
        desk.write("changes", str(self.chance.random()))
        cases = {f"A.t{number}": "nap" for number in range(tests)} | {"A.broken": "fail"}
        described = ";".join(f"{name}={action}" for name, action in cases.items())
        suites = {
            "cases": {"build": "slow", "gtest": "built", "env": {"TESTS": described}},
            "alone": {"command": ["sh", "-c", SOLE_HOLDER], "matrix": {"n": list(range(tests))}},
            "last": {"command": ["true"], "devices": {"name": _GATE}},
        }
        build = {"command": ["sh", "-c", "sleep 2; cp scripted built"], "outputs": ["built"]}
        desk.job(suites, builds={"slow": build})
        passing = [*cases, *(f"alone[n={number}]" for number in range(tests)), "last"]
        return dict.fromkeys(passing, ("passed", None)) | {"A.broken": ("failed", "new")}

    def _strike(self, fault):
        name = self.chance.choice(AGENTS)
        agent = self._farm[name]
        match fault:
            case "adbd" | "adb server":
                _signal(eventually(lambda: agent.descendants(fault.split()[0])), psutil.Process.kill)
            case "frozen device":
                daemons = _signal(eventually(lambda: agent.descendants("adbd")), psutil.Process.suspend)
                self._await_device(f"{name}/swiftshader-1", is_ready=False)
                _signal(daemons, psutil.Process.resume)
                self._await_device(f"{name}/swiftshader-1", is_ready=True)
            case "paused agent":
                with agent.frozen():
                    eventually(lambda: not self._ask(select(Worker.online).filter_by(name=name)))
            case "paused server" | "paused redis":
                with self._farm[fault.split()[1]].frozen():
                    time.sleep(LEASE_S * 1.25)
            case "full disk":
                self._fill_disk()
            case "bad link":
                self._spoil_link()
            case "clock step":
                self._step_clocks()
            case "twin agent":
                self._start_twin()
            case "replaced agent":
                self._replace_agent()
            case _:
                {"agent": agent, "postgres": self._postgres, **self._farm.parts}[fault].restart()

    def _fill_disk(self):
        self._disk.fill()
        eventually(lambda: "is full" in self._farm["server"].output)
        time.sleep(self.chance.uniform(0, LEASE_S))
        self._disk.free()

    def _spoil_link(self):
        self._link.bytes_per_s, self._link.cut_after_bytes = 100_000, 300_000
        time.sleep(LEASE_S * 1.25)
        self._link.bytes_per_s = self._link.cut_after_bytes = None

    def _step_clocks(self):
        """Of the database's host, and the other way on all the others."""
        self._ahead_s += self.chance.choice([-3600, 3600])
        set_database_clock(self._farm.store, self._ahead_s)
        self._clock.set(-self._ahead_s)

    def _start_twin(self):
        twin = self._farm["twin"].start(wait=False)
        eventually(lambda: not twin.is_running or "is ready" in twin.output)
        if twin.is_running:  # The machine was so slow that the first seemed dead.
            self._restore_south()
        else:
            assert (twin.wait(), "already running" in twin.output) == (2, True), twin.output

    def _replace_agent(self):
        with self._farm["south"].frozen():
            self._farm["twin"].start()
        self._restore_south()

    def _restore_south(self):
        assert self._farm["south"].wait() == 2
        self._farm["twin"].kill()
        self._farm["south"].start()

    def _await_device(self, name, *, is_ready):
        def states():
            return {each.name: each.health.state for each in self._insist(self._farm.client.devices)}

        eventually(lambda: (states()[name] == "ready") == is_ready)

    def _insist(self, call, *arguments):
        return self._farm.client.connection.persist(lambda: call(*arguments))

    def _ask(self, query):
        self._farm.store.engine.dispose()  # Its connections may have died with PostgreSQL.
        with self._farm.store.read() as db:
            return db.scalar(query)

    def _tracebacks(self):
        for name in ("server", "builder", *AGENTS):
            for line in self._farm[name].output.splitlines():
                if (
                    "Traceback" in line and '"logger": "celery' not in line
                ):  # Celery's are about Redis's death.
                    yield f"{name} logged {line[-1500:]}"


def _signal(processes, how):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            how(process)
    return processes


def _wrongs(expected, finished, report, results):
    yield from report.errors
    if not 0 <= report.timings.test_s <= report.finished_at - report.created_at + LEASE_S < 3000:
        yield f"a clock's step shows in {report.timings}, from {report.created_at} to {report.finished_at}"
    found = {result.test: result for result in results}
    if sorted(result.test for result in results) != sorted(expected):
        yield f"{len(results)} results for {len(expected)} tests"
    for test, result in found.items():
        if (result.outcome, result.verdict) != expected.get(test):
            yield f"{test} is {result.outcome}, {result.verdict}: {result.message} {result.note}"
        if finished.get(test, result) != result:
            yield f"{test} had finished, and was changed"
