"""Following each pull request's newest commit, though events come late, twice and out of order."""

from enum import StrEnum

from sqlalchemy import select

from testrack.messages.runs import Status
from testrack.server.runs.recording import closing
from testrack.server.store.database import Transaction
from testrack.server.store.schema.farm import Head
from testrack.server.triggers.github.events import Pull


class Hold(StrEnum):
    """Why a commit has no run."""

    UNAPPROVED = "unapproved"
    UNASKED = "unasked"
    UNAFFECTED = "unaffected"


def current(db: Transaction, pr: int) -> Head | None:
    return db.scalar(select(Head).filter_by(pr=pr).order_by(Head.id.desc()).limit(1))


def follow(db: Transaction, pull: Pull, before: str | None) -> Head | None:
    """Cancel the run that this news makes pointless. Gives the head, if it is the newest and still open."""
    head, updated_at = current(db, pull.number), pull.updated_at.timestamp()
    if head is None or head.commit != pull.head.sha:
        if head and not _is_newer(head, updated_at, before):
            return None
        _cancel(db, head, f"the pull request has a newer commit, {pull.head.sha[:10]}")
        head = Head(pr=pull.number, commit=pull.head.sha, updated_at=updated_at)
        db.add(head)
    if updated_at >= head.updated_at:
        head.updated_at, head.is_open = updated_at, pull.state == "open"
    if not head.is_open:
        _cancel(db, head, "the pull request was closed")
        return None
    return head


def _is_newer(head: Head, updated_at: float, before: str | None) -> bool:
    """GitHub's times are whole seconds. Within one, only a push that replaces the known head is newer."""
    return before == head.commit if updated_at == head.updated_at else updated_at > head.updated_at


def _cancel(db: Transaction, head: Head | None, reason: str) -> None:
    if head and head.run:
        closing.abort(db, head.run, Status.CANCELLED, reason)
