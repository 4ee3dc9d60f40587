"""Runs that never got a job, recorded so that they are seen where runs are seen."""

from typing import Any

from testrack.core.job_file.job import Job
from testrack.messages.runs import Status
from testrack.messages.submission import Submission
from testrack.server.runs.recording import closing
from testrack.server.runs.submitting import new_run
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Run

PLACEHOLDER_SUITE = "testrack.never-started"


def record_unstarted(db: Transaction, name: str, reason: str, **submission: Any) -> Run:
    no_job = Job.model_validate({"name": name, "suites": {PLACEHOLDER_SUITE: {"command": "false"}}})
    run = new_run.submit(db, Submission(job=no_job, **submission))
    closing.abort(db, run, Status.ERROR, reason)
    return run
