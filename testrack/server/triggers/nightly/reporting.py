"""What follows the end of a scheduled run: bisections, and the webhook."""

from collections.abc import Mapping

from testrack.core.sources import GitSource
from testrack.messages.nights import Changes, Regression
from testrack.messages.questions import Bisection
from testrack.messages.sections import Phrase, Row, Section, Topic
from testrack.messages.submission import Submission, selections_for
from testrack.server.questions.nightly import comparing
from testrack.server.runs.submitting.new_run import submit
from testrack.server.store import runs
from testrack.server.store.database import Store, Transaction
from testrack.server.store.results import describe
from testrack.server.store.schema.runs import Group, Result, Run
from testrack.server.triggers.nightly.settings import Schedule
from testrack.server.triggers.outbox import http, queue
from testrack.server.triggers.outbox.summaries import summary

COMPARE = "nightly.compare"
BISECTED = "nightly.bisected"
SEND = "nightly.send"
_TEXT_LIMIT_CHARS = 15_000
"""Chat services refuse or cut longer messages."""


def compare(store: Store, schedules: Mapping[str, Schedule], run_id: str) -> None:
    """A run that was cut short has yet to be compared with the nights before."""

    def step(db: Transaction) -> None:
        run = db.get_one(Run, int(run_id))
        if (schedule := schedules.get(run.schedule or "")) is None:
            return
        if not any(section.topic is Topic.NIGHT for section in run.sections):
            if ahead := comparing.open_night_before(db, run):
                raise queue.PostponedError(f"run {ahead.id} has yet to end", db.now)
            comparing.add_changes(db, run)
            comparing.add_untimed(db, run)
            comparing.add_headline(db, run)
        if not any(section.topic is Topic.BISECTION for section in run.sections):
            _bisect(db, run, schedule.bisect)
        queue.again(db, SEND, run.id)

    store.transact(step)


def _bisect(db: Transaction, run: Run, most_failures: int) -> None:
    changes = run.changes or Changes()
    for regression in (*changes.failures[:most_failures], *changes.slowdowns):
        bisection = submit(db, _bisection_of(db, run, regression), parent=run, stage="bisection")
        run.sections += (_answer(bisection),)
        queue.once(db, BISECTED, bisection.id, after=bisection)


def take_answer(store: Store, bisection_id: str) -> None:
    with store.write() as db:
        bisection = db.get_one(Run, int(bisection_id))
        run, answer = db.get_one(Run, bisection.parent_id), _answer(bisection)
        run.sections = tuple(answer if section.run == answer.run else section for section in run.sections)
        queue.again(db, SEND, run.id)


def send(store: Store, webhook: str | None, farm_url: str, run_id: str) -> None:
    with store.read() as db:
        if not (webhook and (run := db.get(Run, int(run_id)))):
            return
        body = {
            "schedule": run.schedule,
            "text": summary(db, run, farm_url, _TEXT_LIMIT_CHARS),
            "run": runs.report(db, run).model_dump(mode="json"),
        }
    response = http.request("the nightly webhook", "POST", webhook, json=body)
    if not response.is_success:
        raise http.ServiceError(f"the nightly webhook answered {response.status_code}")


def _bisection_of(db: Transaction, run: Run, regression: Regression) -> Submission:
    source, row = run.submission.source, db.get_one(Result, regression.result)
    assert isinstance(source, GitSource)
    case = row.test if row.case_of and regression.metric else None
    return Submission(
        job=run.submission.job,
        source=source.model_copy(update={"ref": run.commit}),
        inputs=run.submission.inputs,
        selections=selections_for([describe(db, row, db.get_one(Group, row.group_id))]),
        question=Bisection(good=regression.good, metric=regression.metric, case=case),
        key=f"{run.key}/bisection/{row.id}",
    )


def _answer(bisection: Run) -> Section:
    """What it has found so far."""
    [selection], question = bisection.submission.selections, bisection.submission.question
    assert isinstance(question, Bisection)
    test = question.case or selection.tests[0]
    found: list[Row | str] = [row for section in bisection.sections for row in section.rows]
    found += (error.message for error in bisection.errors)
    looking = [Phrase(text="still looking for the first bad commit", run=bisection.id)]
    title = f"Bisection of {f'{question.metric} of ' if question.metric else ''}{test} (run {bisection.id})"
    return Section.of(
        title, found if bisection.status.is_final else [looking], Topic.BISECTION, run=bisection.id
    )
