"""A server's outbox, done step by step in the test's own thread, and made-up results for its runs."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from sqlalchemy import select, update

from testrack.core.devices import Facts
from testrack.core.sources import Snapshot
from testrack.core.vulkan.profile import Profile
from testrack.core.wire.events import Attempt
from testrack.core.wire.work import Payload
from testrack.farm.settings import Settings
from testrack.farm.unattended import unattended_work
from testrack.server.runs.recording import closing, recorder
from testrack.server.scheduling.eligibility import Fit, GroupPlan
from testrack.server.store.runs import report
from testrack.server.store.schema.farm import OutboxEntry
from testrack.server.store.schema.runs import DeviceKind, Group, Run

_NO_BUNDLE = "0" * 64


class SteppedServer:
    def __init__(self, store, **settings):
        self.store, self.settings = store, Settings(url="https://farm.example", **settings)
        self._periodic_work = list(unattended_work(self.settings, store))

    def work(self):
        """The steps come in the order in which they give each other work."""
        for step in self._periodic_work:
            step.perform()

    def skip_pauses(self):
        with self.store.write() as db:
            db.execute(update(OutboxEntry).where(OutboxEntry.done < OutboxEntry.wanted).values(due_at=0))

    @property
    def runs(self):
        with self.store.read() as db:
            return db.scalars(select(Run).order_by(Run.id)).all()

    def report(self, run_id):
        with self.store.read() as db:
            return report(db, db.get_one(Run, run_id))

    def end(self, run_id, outcomes, *, device="phone", driver_version="1.0", os_build="A1"):
        """`outcomes` has, by test, its attempts' outcomes with spaces between. `t/c` is a case of `t`."""
        profile = Profile(gpu="Mali", driver="arm", driver_version=driver_version, vulkan="1.1")
        facts = Facts(platform="android-arm64-v8a", abis=(), os_build=os_build, profile=profile)
        plan = GroupPlan(fit=Fit(), payload=Payload(workdir="s", bundle=_NO_BUNDLE, paths=()))
        with self.store.write() as db:
            run = db.get_one(Run, run_id)
            run.snapshot = Snapshot(bundle=_NO_BUNDLE, commit=run.submission.source.ref)
            kind = db.scalar(select(DeviceKind).filter_by(digest=facts.digest()))
            db.add(kind := kind or DeviceKind(digest=facts.digest(), facts=facts))
            db.flush()
            where = {"device": device, "kind_id": kind.id}
            group = Group(run=run, suite="ops", name="", plan=plan, reruns_left=0, counts={}, **where)
            group.listed = sum("/" not in test for test in outcomes)
            db.add(group)
            db.flush()
            commands = {test: test.rpartition("/")[0] or None for test in outcomes}
            attempts = (
                Attempt(
                    test=test,
                    outcome=outcome,
                    message=f"{test[:1]} went wrong" * (outcome == "failed"),
                    case_of=commands[test],
                    sums_up=test in commands.values(),
                )
                for test, words in outcomes.items()
                for outcome in words.split()
            )
            recorder.record(db, group, [recorder.Arrival(attempt, **where) for attempt in attempts])
            closing.finish(db, run)


@contextmanager
def service(answer):
    """A JSON service on loopback. `answer(method, path, headers, body)` gives status, headers and body."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            sent = self.rfile.read(int(self.headers.get("content-length", 0)))
            status, headers, body = answer(self.command, self.path, self.headers, json.loads(sent or "null"))
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        do_GET = do_POST = do_PATCH = respond  # noqa: N815

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
