"""What follows the end of a scheduled run: the comparison, bisections, and the webhook."""

from collections.abc import Mapping
from itertools import islice

from orchestrator.errands import http, queue
from orchestrator.errands.summaries import summary
from orchestrator.nightly import bisections, changes
from orchestrator.nightly.settings import Schedule
from orchestrator.runs.submitting import submit
from orchestrator.store import runs
from orchestrator.store.database import Store
from orchestrator.store.schema.runs import Run

COMPARE = "nightly.compare"
BISECTED = "nightly.bisected"
SEND = "nightly.send"
_TEXT_LIMIT_CHARS = 15_000
"""Chat services refuse or cut longer messages."""


def compare(store: Store, schedules: Mapping[str, Schedule], run_id: str) -> None:
    with store.read() as db:
        run = db.get_one(Run, int(run_id))
        if (schedule := schedules.get(run.schedule or "")) is None:
            return
        sections = changes.since_last_run(db, run, schedule.devices)
        proposals = list(islice(bisections.proposals(db, run), schedule.bisect))
    with store.write() as db:
        run = db.get_one(Run, run.id)
        if any(section.title == sections[0].title for section in run.sections):
            return
        children = [submit(db, proposal, parent=run, stage="bisection") for proposal in proposals]
        run.sections += (*sections, *map(bisections.answer, children))
        for bisection in children:
            queue.once(db, BISECTED, bisection.id, after=bisection)
        queue.again(db, SEND, run.id)


def take_answer(store: Store, bisection_id: str) -> None:
    with store.write() as db:
        bisection = db.get_one(Run, int(bisection_id))
        run, answer = db.get_one(Run, bisection.parent_id), bisections.answer(bisection)
        run.sections = tuple(answer if section.title == answer.title else section for section in run.sections)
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
