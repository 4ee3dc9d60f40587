"""Checking out the base that a run is compared with."""

from sqlalchemy import select

from testrack.core.sources import GitSource
from testrack.messages.submission import Submission
from testrack.server.runs.submitting.new_run import submit
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Run

CHECKING_OUT = "checking out the base"


def checkout_of(db: Transaction, run: Run, base: GitSource) -> Run:
    """The child run that does it, and nothing else. The first call starts it."""
    if child := db.scalar(select(Run).filter_by(parent_id=run.id, stage=CHECKING_OUT)):
        return child
    asked = run.submission
    child = submit(db, Submission(job=asked.job, source=base, pr=asked.pr), parent=run, stage=CHECKING_OUT)
    child.unplanned = ()
    return child
