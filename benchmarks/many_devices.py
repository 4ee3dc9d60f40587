"""100,000 tests of a second or more on 1,000 simulated devices of 50 agents, beside the ideal makespan."""

import random
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.farms import postgres_farm
from benchmarks.figures import Figure
from benchmarks.memory import LIMIT_MB, peak_mb
from benchmarks.simulation import Program, case_names, simulated

AGENTS = 50
DEVICES_EACH = 20
CASES = 100_000
MEAN_EXTRA_S = 0.2


def measure(scratch: Path) -> Iterator[Figure]:
    draw = random.Random(0)
    program = Program({test: 1 + draw.expovariate(1 / MEAN_EXTRA_S) for test in case_names(CASES)})
    ideal_s = sum(program.sleeps_s.values()) / (AGENTS * DEVICES_EACH)
    with postgres_farm(scratch) as farm, simulated(farm.start(), agents=AGENTS, each=DEVICES_EACH) as agents:
        server = psutil.Process(farm["server"].process.pid)
        before_s = _cpu_s(server)
        report = agents.run(program)
        cpu_s, server_mb = _cpu_s(server) - before_s, peak_mb(server.pid)
    makespan_s = report.finished_at - report.created_at
    yield Figure("total time over devices", ideal_s, "s")
    yield Figure("submit to result, without history", makespan_s, "s")
    yield Figure("server's CPU time", cpu_s, "s")
    yield Figure("server's use of one core", 100 * cpu_s / makespan_s, "%")
    yield Figure("server's memory", server_mb, "MB", at_most=LIMIT_MB)
    yield Figure("devices busy", 100 * ideal_s / makespan_s, "%", at_least=95)


def _cpu_s(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system
