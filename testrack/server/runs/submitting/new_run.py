"""Entering a run in the record."""

from sqlalchemy import select

from testrack.core.errors import InputError
from testrack.core.sources import GitSource, Snapshot
from testrack.core.wire.work import CheckoutWork
from testrack.messages.questions import Bisection, Divergence, Proof
from testrack.messages.runs import Blame, RunKind
from testrack.messages.submission import LABEL_CHARS, Submission
from testrack.server.runs import builds
from testrack.server.runs.problems import note
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Run

CHECKING_OUT = "checking out the base"


def submit(
    db: Transaction,
    submission: Submission,
    *,
    parent: Run | None = None,
    stage: str | None = None,
    detail: str = "",
) -> Run:
    """A run with a `parent` is a child run: some tests, at some commit, asked again.

    `stage` says what for, and `detail` tells it from the other children of that stage.
    """
    if submission.key and (earlier := db.scalar(select(Run).filter_by(key=submission.key))):
        return earlier
    job, source = submission.job, submission.source
    if unknown := {selection.suite for selection in submission.selections} - job.suites.keys():
        raise InputError(f'job "{job.name}" has no suite "{min(unknown)}"; it has {", ".join(job.suites)}')
    if not parent:
        _check(submission)
    if isinstance(source, GitSource) and not submission.source_name:
        submission = submission.model_copy(update={"source_name": source.folder_name[:LABEL_CHARS] or None})
    snapshot = source if isinstance(source, Snapshot) else None
    run = Run(
        scope=db.store.scope,
        key=submission.key,
        parent_id=parent.id if parent else None,
        kind=_kind(submission, is_child=parent is not None),
        purpose=stage and purpose_of(stage, detail),
        stage=stage,
        submission=submission,
        job=job.name,
        branch=submission.branch or (snapshot.branch if snapshot else None),
        pr=submission.pr,
        schedule=submission.schedule,
        priority=job.priority,
        snapshot=snapshot,
        is_experiment=submission.experiment,
        unplanned=tuple(submission.suites),
        problems=(),
        created_at=db.now,
        served_at=db.now,
    )
    db.add(run)
    db.flush()
    if isinstance(source, GitSource):
        if isinstance(submission.question, Bisection):
            source = source.model_copy(update={"history_since": submission.question.good})
        builds.enqueue(db, run, builds.CHECKOUT, CheckoutWork(source=source))
    for entry in job.expectations:
        if entry.expired(db.today):
            note(db, run, Blame.NOTICE, f"the expectation for {entry.test} expired on {entry.expires}")
    return run


def purpose_of(stage: str, detail: str) -> str:
    return f"{stage}: {detail}" if detail else stage


def _kind(submission: Submission, *, is_child: bool) -> RunKind:
    if isinstance(submission.question, Proof | Bisection | Divergence):
        return RunKind(submission.question.kind)
    if is_child:
        return RunKind.STEP
    if submission.list_only:
        return RunKind.LISTING
    if submission.schedule:
        return RunKind.NIGHTLY
    return RunKind.PULL_REQUEST if submission.pr else RunKind.JOB


def _check(submission: Submission) -> None:
    question, selections = submission.question, submission.selections
    names_tests = selections and all(selection.tests for selection in selections)
    if isinstance(question, Proof | Bisection | Divergence) and not names_tests:
        raise InputError(f"a {question.kind} is about certain tests; name them in `picks`")
    if isinstance(question, Bisection) and not isinstance(submission.source, GitSource):
        raise InputError("a bisection needs a git source, at the bad commit")
    if question and (submission.list_only or submission.fail_fast):
        raise InputError("a question needs all its tests to run; leave out `list_only` and `fail_fast`")
    if submission.job.inputs and not submission.inputs:
        raise InputError(
            "the job has `inputs`, which are on your host; submit it with `testrack run --server`"
        )


def checkout_of(db: Transaction, run: Run, base: GitSource) -> Run:
    """The child run that does it, and nothing else. The first call starts it."""
    if child := db.scalar(select(Run).filter_by(parent_id=run.id, stage=CHECKING_OUT)):
        return child
    asked = run.submission
    child = submit(db, Submission(job=asked.job, source=base, pr=asked.pr), parent=run, stage=CHECKING_OUT)
    child.unplanned = ()
    return child
