"""The commit status and the comment. Each is made from the record when it is sent, so neither goes back."""

from sqlalchemy import select

from testrack.messages.runs import Status
from testrack.reports import wording
from testrack.server.store import runs
from testrack.server.store.database import Store, Transaction
from testrack.server.store.schema.farm import Head
from testrack.server.triggers.github import heads
from testrack.server.triggers.github.client import GitHub
from testrack.server.triggers.github.events import COMMAND
from testrack.server.triggers.github.heads import Hold
from testrack.server.triggers.outbox import queue
from testrack.server.triggers.outbox.summaries import page, summary

ENDED = "github.ended"
STATUS = "github.status"
COMMENT = "github.comment"
MARKER = "<!-- testrack -->"

_STATES = {
    Status.PASSED: "success",
    Status.FAILED: "failure",
    Status.ERROR: "error",
    Status.CANCELLED: "error",
}
_REASONS = {
    Hold.UNAPPROVED: "it comes from a fork, and waits for approval",
    Hold.UNASKED: "nobody has asked for a run",
    Hold.UNAFFECTED: "the change touches none of the paths that are tested",
}


def refresh(db: Transaction, head: Head) -> None:
    queue.again(db, STATUS, head.commit)
    queue.again(db, COMMENT, head.pr)


def note_end(store: Store, run_id: str) -> None:
    with store.write() as db:
        for head in db.scalars(select(Head).filter_by(run_id=int(run_id))).all():
            refresh(db, head)


def send_status(store: Store, github: GitHub, farm_url: str, commit: str) -> None:
    with store.read() as db:
        # Pull requests can share a commit, and one that skips it must not hide the run of another.
        latest_run_first = (Head.run_id.desc().nulls_last(), Head.id.desc())
        head = db.scalar(select(Head).filter_by(commit=commit).order_by(*latest_run_first).limit(1))
        report = runs.report(db, head.run) if head and head.run else None
    if report:
        totals = wording.totals(report) if report.status.is_final else "started"
        state = _STATES.get(report.status, "pending")
        description = f"run {report.id}: {'cancelled' if report.status is Status.CANCELLED else totals}"
        github.set_status(commit, state, description, page(farm_url, report.id))
    elif head and head.hold in (Hold.UNAPPROVED, Hold.UNAFFECTED):
        state = "success" if head.hold == Hold.UNAFFECTED else "pending"
        github.set_status(commit, state, f"not run: {_REASONS[Hold(head.hold)]}", None)


def send_comment(store: Store, github: GitHub, farm_url: str, subject: str) -> None:
    pr = int(subject)
    ours = (each for each in github.comments(pr) if each.body.startswith(MARKER) and each.user == github.me)
    comment = next(ours, None)
    with store.read() as db:
        head = heads.current(db, pr)
        if head is None or not (text := _text(db, head, farm_url, has_comment=comment is not None)):
            return
    body = f"{MARKER}\n{text}"
    if comment is None:
        github.add_comment(pr, body)
    elif comment.body.strip() != body.strip():
        github.edit_comment(comment, body)


def _text(db: Transaction, head: Head, farm_url: str, *, has_comment: bool) -> str | None:
    if head.run and head.run.status.is_final:
        return summary(db, head.run, farm_url)
    if head.run:  # Until the base has had its turn, every failure would look like the author's.
        link = f"[run {head.run.id}](<{page(farm_url, head.run.id)}>)"
        return f"## ⏳ Running\n\nTestrack is testing `{head.commit[:10]}` in {link}.\n"
    if head.hold and (has_comment or head.hold == Hold.UNAPPROVED):
        return _not_run(head.commit, Hold(head.hold))
    return None


def _not_run(commit: str, hold: Hold) -> str:
    return (
        f"## Not run\n\nTestrack has not run `{commit[:10]}`: {_REASONS[hold]}. Someone with write access "
        f"can run this commit's code on the farm by commenting:\n\n```text\n{COMMAND} {commit}\n```\n"
    )
