"""From the clock to a run."""

import time
from collections.abc import Mapping

from sqlalchemy import select

from testrack.builder.inputs import store_allowed_inputs
from testrack.core.errors import InputError, ToolError
from testrack.core.job_file.job import GitRemote
from testrack.core.record import Record
from testrack.core.sources import GitSource
from testrack.messages.runs import Blame
from testrack.messages.submission import Submission
from testrack.reports.wording import duration, plural
from testrack.server.runs.problems import note
from testrack.server.runs.submitting.new_run import submit
from testrack.server.runs.submitting.unstarted import record_unstarted
from testrack.server.store.database import Store
from testrack.server.store.schema.farm import Clock
from testrack.server.triggers.nightly import reporting
from testrack.server.triggers.nightly.settings import Schedule
from testrack.server.triggers.outbox import job_files, queue

START = "nightly.start"


class Night(Record):
    schedule: str
    at: float
    label: str
    """The same time, in the schedule's zone."""
    missed_before: int


def tick(store: Store, schedules: Mapping[str, Schedule]) -> None:
    """Ask for the latest time of each schedule that has passed since any server last looked."""
    with store.write() as db:
        clocks = {clock.schedule: clock for clock in db.scalars(select(Clock))}
        for name, schedule in schedules.items():
            clock = clocks.get(name) or Clock(schedule=name, reached=db.now)
            if times := list(schedule.times(clock.reached, db.now)):
                *missed, latest = times
                label = f"{latest:%Y-%m-%d %H:%M %Z}"
                night = Night(schedule=name, at=latest.timestamp(), label=label, missed_before=len(missed))
                queue.once(db, START, night.model_dump_json())
            clock.reached = max(clock.reached, db.now)
            db.add(clock)


def start(store: Store, schedules: Mapping[str, Schedule], subject: str) -> None:
    night = Night.model_validate_json(subject)
    if (schedule := schedules.get(night.schedule)) is None:
        return
    key = f"schedule/{night.schedule}/{night.at:.0f}"
    planned = _plan(store, schedule, night, key)
    with store.write() as db:
        if isinstance(planned, Submission):
            run = submit(db, planned)
        else:
            source = GitSource(url=schedule.git, ref=schedule.ref)
            reason = f"the run for {night.label} did not start: {planned}"
            run = record_unstarted(
                db, night.schedule, reason, source=source, key=key, schedule=night.schedule
            )
        if night.missed_before:
            missed = plural(night.missed_before, "earlier run")
            note(db, run, Blame.NOTICE, f"the schedule missed {missed}, because no server was running")
        queue.once(db, reporting.COMPARE, run.id, after=run)


def _plan(store: Store, schedule: Schedule, night: Night, key: str) -> Submission | str:
    """Or why there is no run. A repository out of reach raises, to be tried again, until it is too late."""
    is_late = time.time() - night.at > schedule.catch_up
    too_late = f"it was missed by more than its catch_up of {duration(schedule.catch_up)}"
    try:
        file = job_files.read(schedule.git, schedule.ref, schedule.job, store.home)
        source = file.source()
        inputs = store_allowed_inputs(file.job, schedule.inputs, store.blobs, store.home)
    except InputError as error:
        return str(error)
    except ToolError as error:
        if is_late:
            return f"{too_late}, and {error}"
        raise
    if is_late:
        return too_late
    branch = None if isinstance(file.job.source, GitRemote) else file.branch
    command = ("testrack", "run", file.path)
    return Submission(
        job=file.job,
        source=source,
        inputs=inputs,
        key=key,
        branch=branch,
        schedule=night.schedule,
        expected_devices=schedule.devices,
        command=command,
    )
