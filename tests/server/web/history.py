"""What the dashboard's tests look at."""

from sqlalchemy import select

from testrack.core.devices import Device
from testrack.core.wire.events import Attempt
from testrack.server.runs.recording import recorder
from testrack.server.runs.submitting.new_run import submit
from testrack.server.store import roster
from testrack.server.store.schema.runs import DeviceKind, Group, Run
from testrack.server.store.schema.work import Worker

MARKUP = "<img src=x onerror=alert(1)></script>&'\""

_SCRIPT = """\
echo "$MARKUP" | tee page.html
echo "latency: 2.5"
[ -e broken ] && exit 1
exit 0
"""


def run_twice(desk):
    """Run 1 passes on two drivers. Run 2 fails on both, and has markup in its branch, subject and logs."""
    desk.write("check.sh", _SCRIPT)
    suite = {
        "command": ["sh", "check.sh"],
        "files": ["."],
        "env": {"MARKUP": MARKUP},
        "each": "driver",
        "pull": ["page.html"],
        "metrics": {"latency": "latency: ([0-9.]+)"},
    }
    desk.job({"ops": suite})
    desk.commit("Begin")
    desk.run(virtual="swiftshader=1,lavapipe=1").expect(0)
    desk.git("checkout", "--quiet", "-b", "<b>fix")
    desk.write("broken", "")
    desk.commit(MARKUP)
    desk.run(virtual="swiftshader=1,lavapipe=1").expect(1)


def add_run(db, attempts, *, driver_version=None, parent=None, **changes):
    """Record a run like the first, with these attempts on one of its devices."""
    first = db.get_one(Run, 1)
    like = next(group for group in first.groups if group.name == "swiftshader")
    kind_id, facts = like.kind_id, db.facts(like.kind_id)
    if driver_version:
        profile = facts.profile.model_copy(update={"driver_version": driver_version})
        db.add(kind := DeviceKind(digest=driver_version, facts=facts.model_copy(update={"profile": profile})))
        db.flush()
        kind_id = kind.id
    run = submit(db, first.submission.model_copy(update=changes | {"key": None}), parent=parent)
    run.status, run.finished_at = "failed", db.now
    shared = {name: getattr(like, name) for name in ("suite", "name", "plan", "device", "reruns_left")}
    db.add(group := Group(run=run, kind_id=kind_id, counts={}, listed=len(attempts), closed=True, **shared))
    db.flush()
    arrivals = [recorder.Arrival(Attempt(**attempt), like.device, kind_id) for attempt in attempts]
    recorder.record(db, group, arrivals)
    return run


def add_devices(db, healths):
    db.add(agent := Worker(scope="", role="agent", name="bench", slots=1, online=True, seen_at=db.now))
    db.flush()
    facts = db.scalars(select(DeviceKind.facts)).first()
    roster.register(
        db, agent, [Device(name=name, facts=facts, health=each) for name, each in healths.items()]
    )
