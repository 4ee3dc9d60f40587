import os
import time
from contextlib import closing

from sqlalchemy import select

from testrack.core.job_file.job import Job
from testrack.core.outcomes import Outcome
from testrack.core.sources import Snapshot
from testrack.core.storage.bundle import Bundle, File
from testrack.core.wire.work import BuildWork
from testrack.local.tidying import tidy
from testrack.messages.results import Judgement, RecordedAttempt
from testrack.messages.runs import BuildState, Status
from testrack.messages.submission import Submission
from testrack.server.runs.submitting.new_run import submit
from testrack.server.store.database import Store
from testrack.server.store.retention import Retention, enforce
from testrack.server.store.schema.runs import Build, Result, Run

DAY_S = 24 * 3600
JOB = Job.model_validate(
    {
        "name": "job",
        "builds": {"b": {"platform": "linux-x86_64", "command": ["make"], "outputs": ["out"]}},
        "suites": {"s": {"build": "b", "command": ["true"]}},
    }
)


def bundle_of(store, content):
    file = File(sha256=store.blobs.put([content.encode()]), size=len(content))
    return store.blobs.put_bundle(Bundle(files={"file": file}))


def add_run(store, name, ended_days_ago, parent=None):
    """With a log, a result, and three files whose content says what they are."""
    source = Snapshot(bundle=bundle_of(store, f"{name} source"))
    pulled = {"dump": store.blobs.put([f"{name} pulled".encode()])}
    attempt = RecordedAttempt(outcome=Outcome.PASSED, device="d", files=pulled)
    with store.write() as db:
        run = submit(db, Submission(job=JOB, source=source), parent=parent and db.get(Run, parent))
        if ended_days_ago is not None:
            run.status, run.finished_at = Status.PASSED, db.now - ended_days_ago * DAY_S
        work = BuildWork(folder_key="b", source=source.bundle, build=JOB.builds["b"])
        built = {"state": BuildState.BUILT, "bundle": bundle_of(store, f"{name} output")}
        db.add(Build(run_id=run.id, name="b", work=work, declined={}, queued_at=0, **built))
        judgement = Judgement(outcome=Outcome.PASSED, attempts=(attempt,))
        where = {"run_id": run.id, "group_id": run.id, "device": "d", "kind_id": 1}
        db.add(Result(test=name, outcome=Outcome.PASSED, duration_s=0, judgement=judgement, **where))
        store.logs.append(run.id, [name.encode()])
    return run.id


def age(*paths, days=2):
    for path in paths:
        os.utime(path, (time.time() - days * DAY_S,) * 2)


def contents(folder):
    return {text for path in folder.iterdir() if not (text := path.read_text()).startswith("{")}


def test_old_runs_go_and_what_is_in_use_stays(store):
    add_run(store, "old child", 100, parent=add_run(store, "old", 100))
    add_run(store, "child of kept", 100, parent=add_run(store, "middle-aged", 30))
    add_run(store, "open child", None, parent=add_run(store, "old parent", 100))
    add_run(store, "recent", 1)
    age(*store.blobs.root.iterdir())

    enforce(store, Retention())

    kept = {"middle-aged", "child of kept", "old parent", "open child", "recent"}
    with store.read() as db:
        assert set(db.scalars(select(Result.test))) == kept
        assert len(db.scalars(select(Run.id)).all()) == len(db.scalars(select(Build.id)).all()) == len(kept)
    assert contents(store.home / "logs") == kept
    assert contents(store.blobs.root) == {
        *(f"{name} pulled" for name in kept),
        *(f"{name} {kind}" for name in ("open child", "recent") for kind in ("source", "output")),
    }


def test_blobs_that_a_coming_run_may_need_are_spared(store):
    blobs = store.blobs
    vouched, cached = blobs.put([b"vouched for"]), bundle_of(store, "in a bundle that was vouched for")
    bundle_of(store, "forgotten")
    (blobs.root / "partial-upload").write_text("cut off")
    age(*blobs.root.iterdir())
    assert blobs.missing([vouched, cached]) == []
    blobs.put([b"just uploaded"])

    enforce(store, Retention())

    assert contents(blobs.root) == {"vouched for", "in a bundle that was vouched for", "just uploaded"}


def test_a_local_home_is_tidied_daily_but_for_a_farms_runs(tmp_path):
    for scope in ("local", ""):
        with closing(Store(tmp_path, scope=scope)) as store:
            add_run(store, scope or "farm", 100)
    for _ in range(2):
        tidy(tmp_path)
    assert contents(tmp_path / "logs") == {"local", "farm"}
    age(tmp_path / "tidied", *store.blobs.root.iterdir())
    tidy(tmp_path)
    assert contents(tmp_path / "logs") == {"farm"}
    assert contents(store.blobs.root) == {"farm source", "farm output", "farm pulled"}
