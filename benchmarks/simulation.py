"""Agents whose devices only sleep.

The line to the server is the product's own, and leases come from Redis as Celery sent them. What is left out
is the Celery worker, adb, and the deploy: a test is a sleep, and starting a process costs nothing.
"""

import base64
import json
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from redis import Redis

from testrack.client import Client
from testrack.core.devices import Device, Facts, Health, State
from testrack.core.job_file.job import Job
from testrack.core.outcomes import Outcome
from testrack.core.sources import Snapshot
from testrack.core.storage.bundle import Bundle, File
from testrack.core.wire.client import ServerConnection
from testrack.core.wire.events import Attempt, Done, Listed, Span
from testrack.core.wire.uplink import Uplink
from testrack.core.wire.work import Order, SuiteWork
from testrack.messages.runs import RunReport
from testrack.messages.submission import Submission
from tests.end_to_end.farm import Farm

JOB = "simulated"
SUITE = "cases"
_FACTS = Facts(platform="linux-x86_64", abis=("x86_64",))
_POLL_S = 0.2
_STOP_S = 10
_RUN_TIMEOUT_S = 300


@dataclass(frozen=True)
class Program:
    """What the simulated devices run."""

    sleeps_s: Mapping[str, float]
    failing: Collection[str] = ()

    def attempt(self, test: str) -> Attempt:
        outcome, message = (Outcome.FAILED, "1 != 2") if test in self.failing else (Outcome.PASSED, "")
        log = f"[ RUN      ] {test}\n{message}\n".encode()
        return Attempt(test=test, outcome=outcome, message=message, duration_s=self.sleeps_s[test], log=log)


def case_names(count: int) -> list[str]:
    return [f"Case.number_{number}" for number in range(count)]


class Simulation:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._program = Program({})

    def run(self, program: Program) -> RunReport:
        self._program, client = program, self._client
        binary = File(sha256=client.blobs.put([b"#"]), size=1, executable=True)
        bundle = client.blobs.put_bundle(Bundle(files={"program": binary}))
        client.blobs.publish([binary.sha256, bundle])
        job = Job.model_validate({"name": JOB, "suites": {SUITE: {"gtest": "program"}}})
        run_id = client.submit(Submission(job=job, source=Snapshot(bundle=bundle))).id
        deadline = time.monotonic() + _RUN_TIMEOUT_S
        while not (report := client.report(run_id, wait_s=10)).status.is_final:
            assert time.monotonic() < deadline, report
        assert sum(report.counts.values()) == len(program.sleeps_s) and not report.problems, report
        return report

    def serve(self, uplink: Uplink, lease_id: int) -> None:
        with uplink.lease(lease_id) as lease:
            work = lease.next_work()
            while isinstance(work, SuiteWork):
                started = time.time()
                if work.tests is None:
                    lease.emit(Listed(tests=tuple(self._program.sleeps_s)))
                for test in work.tests or ():
                    if lease.order is not Order.CONTINUE:
                        break
                    if sleep_s := self._program.sleeps_s[test]:
                        time.sleep(sleep_s)
                    lease.emit(self._program.attempt(test))
                activity = "test" if work.tests else "list"
                lease.emit(Span(activity=activity, started=started, ended=time.time()))
                work = lease.next_work(Done())


@contextmanager
def simulated(farm: Farm, *, agents: int, each: int) -> Iterator[Simulation]:
    """`each` is how many devices an agent has."""
    simulation, by_queue, stopping = Simulation(farm.client), {}, threading.Event()
    with ExitStack() as stack:
        for name in (f"simulated-{number}" for number in range(agents)):
            ready = Health(state=State.READY)
            devices = [Device(name=f"{name}-{n}", facts=_FACTS, health=ready) for n in range(each)]
            connection = stack.enter_context(closing(ServerConnection(farm.url, farm.tokens["worker"])))
            uplink = by_queue[f"agent.{name}"] = Uplink(
                connection, "agent", name, slots=each, devices=devices.copy
            )
            stack.enter_context(uplink.connected())
            stack.callback(uplink.drain, Order.STOP, _STOP_S)
        redis = stack.enter_context(Redis.from_url(farm.redis_url))

        def consume() -> None:
            while not stopping.is_set():
                if taken := redis.brpop(list(by_queue), _POLL_S):
                    queue, message = taken
                    [lease_id], _, _ = json.loads(base64.b64decode(json.loads(message)["body"]))
                    arguments = (by_queue[queue.decode()], lease_id)
                    threading.Thread(target=simulation.serve, args=arguments, daemon=True).start()

        consumer = threading.Thread(target=consume)
        consumer.start()
        stack.callback(consumer.join)
        stack.callback(stopping.set)
        yield simulation
