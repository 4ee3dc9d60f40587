"""Bisections of a scheduled run's new failures and slowdowns."""

from testrack.core.sources import GitSource
from testrack.messages.nights import Regression
from testrack.messages.questions import Bisection
from testrack.messages.sections import Phrase, Row, Section, Topic
from testrack.messages.submission import Submission, picks_for
from testrack.server.store.database import Transaction
from testrack.server.store.results import describe
from testrack.server.store.schema.runs import Group, Result, Run


def proposal(db: Transaction, run: Run, regression: Regression) -> Submission:
    source, row = run.submission.source, db.get_one(Result, regression.result)
    assert isinstance(source, GitSource)
    case = row.test if row.case_of and regression.metric else None
    return Submission(
        job=run.submission.job,
        source=source.model_copy(update={"ref": run.commit}),
        inputs=run.submission.inputs,
        picks=picks_for([describe(db, row, db.get_one(Group, row.group_id))]),
        inquiry=Bisection(good=regression.good, metric=regression.metric, case=case),
        key=f"{run.key}/bisection/{row.id}",
    )


def answer(bisection: Run) -> Section:
    """What it has found so far."""
    [pick], inquiry = bisection.submission.picks, bisection.submission.inquiry
    assert isinstance(inquiry, Bisection)
    test = inquiry.case or pick.tests[0]
    found: list[Row | str] = [row for section in bisection.sections for row in section.rows]
    found += (error.message for error in bisection.errors)
    looking = [Phrase(text="still looking for the first bad commit", run=bisection.id)]
    title = f"Bisection of {f'{inquiry.metric} of ' if inquiry.metric else ''}{test} (run {bisection.id})"
    return Section.of(
        title, found if bisection.status.is_final else [looking], Topic.BISECTION, run=bisection.id
    )
