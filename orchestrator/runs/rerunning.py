"""Asking again for what failed."""

from collections.abc import Iterable

from sqlalchemy import select

from jobs.errors import InputError
from jobs.outcomes import Verdict
from orchestrator.messages.inquiries import AgainstBase
from orchestrator.messages.submission import Pick, picks_for
from orchestrator.runs.submitting import submit
from orchestrator.runs.unstarted import PLACEHOLDER_SUITE
from orchestrator.store.database import Transaction
from orchestrator.store.results import describe
from orchestrator.store.schema.runs import Result, Run


def failures_by_place(db: Transaction, run: Run, rows: Iterable[Result]) -> tuple[Pick, ...]:
    """Picks that ask for these results' tests again, each on the device that gave it."""
    groups = {group.id: group for group in run.groups}
    return picks_for(describe(db, row, groups[row.group_id]) for row in rows)


def check_files(db: Transaction, run: Run) -> None:
    """It may have to hash them, so call it before taking the write lock."""
    if run.snapshot and db.store.blobs.missing([run.snapshot.bundle, *run.submission.bundles]):
        raise InputError(f"the files of run {run.id} are damaged or no longer kept; submit its job again")


def rerun_failures(db: Transaction, run: Run) -> Run:
    """A new run of the tests that failed or were not run, and of each whole suite that had an error."""
    if not run.status.is_final:
        raise InputError(f"run {run.id} has not ended; wait for it, or cancel it")
    if PLACEHOLDER_SUITE in run.submission.job.suites:
        raise InputError(f"run {run.id} never got a job, so there is nothing to rerun; mend what it reports")
    earlier = run.submission
    changes = {
        "source": run.snapshot or earlier.source,
        "picks": _what_failed(db, run),
        "inquiry": earlier.inquiry if isinstance(earlier.inquiry, AgainstBase) else None,
        "branch": run.branch,
        "key": None,
        "schedule": None,
    }
    return submit(db, earlier.model_copy(update=changes))


def _what_failed(db: Transaction, run: Run) -> tuple[Pick, ...]:
    whole_suites = {error.suite for error in run.errors}
    if None in whole_suites:  # An error of no one suite may have spoiled any.
        return run.submission.picks
    is_open = Result.verdict.in_([Verdict.NEW, Verdict.FLAKY, Verdict.INFRA])
    failures = failures_by_place(db, run, db.scalars(select(Result).filter_by(run_id=run.id).where(is_open)))
    if not (whole_suites or failures):
        raise InputError(f"nothing failed in run {run.id}")
    return (
        *(Pick(suite=name) for name in whole_suites if name),
        *(pick for pick in failures if pick.suite not in whole_suites),
    )
