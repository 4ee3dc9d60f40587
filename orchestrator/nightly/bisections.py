"""Bisections of a scheduled run's new failures."""

from collections.abc import Iterator

from jobs.sources import GitSource
from orchestrator.messages.inquiries import Bisection
from orchestrator.messages.sections import Section
from orchestrator.messages.submission import Submission
from orchestrator.nightly import queries
from orchestrator.nightly.changes import commit_of
from orchestrator.runs.rerunning import failures_by_place
from orchestrator.store.database import Transaction
from orchestrator.store.schema.runs import Result, Run


def proposals(db: Transaction, run: Run) -> Iterator[Submission]:
    """One for each cause of failure among the tests that passed at another commit."""
    source, earlier = run.submission.source, queries.earlier_runs(db, run)
    assert isinstance(source, GitSource)
    causes = set()
    for group in run.groups:
        for turn in queries.turns(db, group, earlier, to_failing=True):
            if turn.before and commit_of(turn.before) != commit_of(run) and turn.signature not in causes:
                causes.add(turn.signature)
                yield Submission(
                    job=run.submission.job,
                    source=source.model_copy(update={"ref": commit_of(run)}),
                    inputs=run.submission.inputs,
                    picks=failures_by_place(db, run, [db.get_one(Result, turn.result_id)]),
                    inquiry=Bisection(good=commit_of(turn.before)),
                    key=f"{run.key}/bisection/{turn.result_id}",
                )


def answer(bisection: Run) -> Section:
    """What it has found so far."""
    [pick] = bisection.submission.picks
    found = [line for section in bisection.sections for line in section.lines]
    errors = [error.message for error in bisection.errors]
    return Section(
        title=f"Bisection of {pick.tests[0]} (run {bisection.id})",
        lines=(*found, *errors) if bisection.status.is_final else ("still looking for the first bad commit",),
    )
