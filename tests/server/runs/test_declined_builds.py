"""What becomes of a run whose build every builder declines."""

from contextlib import closing

import pytest

from testrack.builder.errors import CONDITION_IS_FALSE, BreakdownError
from testrack.core.devices import Device, Facts, Health, State
from testrack.core.job_file.job import Job
from testrack.core.sources import Snapshot
from testrack.core.storage.bundle import Bundle
from testrack.core.wire.events import Declined
from testrack.core.wire.sync import Sync
from testrack.messages.runs import Blame, BuildState
from testrack.messages.submission import Submission
from testrack.server.runs import builds
from testrack.server.runs.advancing import advance
from testrack.server.runs.intake import Intake
from testrack.server.runs.submitting.new_run import submit
from testrack.server.store import roster
from testrack.server.store.database import Store

PLATFORMS = {"host": "linux-x86_64", "pixel": "android-arm64-v8a"}
MISSPELLED = 'this builder lacks the compiler "clagn++"'
FULL = str(BreakdownError("its disk is full"))


@pytest.mark.parametrize(
    ("used", "attached", "reason", "blames", "is_named"),
    [
        (["host", "pixel"], ["host", "pixel"], MISSPELLED, [Blame.FARM], True),
        (["pixel"], ["pixel"], FULL, [Blame.FARM], True),
        (["host", "pixel"], ["host", "pixel"], CONDITION_IS_FALSE, [Blame.NOTICE], True),
        (["host", "pixel"], ["host"], MISSPELLED, [], False),
        (["host"], ["host", "pixel"], MISSPELLED, [], False),
        (["host"], ["host", "pixel"], FULL, [Blame.FARM], False),
    ],
)
def test_a_declined_build_is_an_error_if_a_device_loses_it(
    tmp_path, used, attached, reason, blames, is_named
):
    recipes = {name: {"platform": platform, "command": ["make"]} for name, platform in PLATFORMS.items()}
    job = Job(name="job", builds=recipes, suites={"it": {"build": used, "command": ["true"]}})
    ready = Health(state=State.READY)
    devices = [
        Device(name=f"{name}-1", facts=Facts(platform=PLATFORMS[name], abis=()), health=ready)
        for name in attached
    ]
    workers = [
        Sync(role="agent", name="lab", clock=0, slots=2, devices=devices),
        Sync(role="builder", name="forge", clock=0, slots=1),
    ]
    with closing(Store(tmp_path)) as store, store.write() as db:
        Intake(db, workers, lease_s=60).answer()
        run = submit(db, Submission(job=job, source=Snapshot(bundle=store.blobs.put_bundle(Bundle()))))
        build = builds.request(db, run, "pixel")
        builds.record(db, build, "forge", Declined(reason=reason))
        advance(db, run, roster.candidates(db))

        assert build.state is BuildState.SKIPPED
        assert [problem.blame for problem in run.problems] == blames
        for message in (build.message, *(problem.message for problem in run.problems)):
            assert reason in message and "host-1" not in message
            assert ("did not run on pixel-1" in message) is is_named
