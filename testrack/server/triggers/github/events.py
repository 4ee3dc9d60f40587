"""GitHub's payloads, and what they ask of the farm."""

import re
from typing import Annotated

from pydantic import AwareDatetime, Field

from testrack.core.record import Record
from testrack.messages.submission import PullNumber
from testrack.server.triggers.github.settings import GitHubSettings

COMMAND = "/testrack run"
_COMMAND = re.compile(r"/testrack\s+run(?:\s+([0-9a-f]{40}))?")
_PUSHES = ("opened", "reopened", "synchronize")


class User(Record):
    login: str


class Repository(Record):
    full_name: str


class Label(Record):
    name: str


class Branch(Record):
    ref: str
    sha: Annotated[str, Field(pattern="^[0-9a-f]{40}$")]
    repo: Repository | None
    """None once a fork is deleted."""


class Pull(Record):
    number: PullNumber
    state: str
    updated_at: AwareDatetime
    head: Branch
    base: Branch

    @property
    def is_fork(self) -> bool:
        return self.head.repo is None or self.head.repo != self.base.repo


class Comment(Record):
    id: int
    body: str = ""
    user: User | None


class _Issue(Record):
    number: PullNumber
    pull_request: dict[str, object] | None = None


class _LabelledPull(Pull):
    labels: tuple[Label, ...] = ()


class _Payload(Record):
    action: str
    repository: Repository
    sender: User
    pull_request: _LabelledPull | None = None
    before: str | None = None
    label: Label | None = None
    issue: _Issue | None = None
    comment: Comment | None = None


class Request(Record):
    """A redelivery gives an equal one, whatever its headers say."""

    pr: PullNumber
    pull: Pull | None = None
    """A comment's payload lacks it."""
    before: str | None = None
    """The commit that a push replaced."""
    is_wanted: bool = True
    """False for a push that the settings leave untested."""
    asker: str | None = None
    """Who added the label or gave the command."""
    comment: int | None = None
    approves: str | None = None


def request_in(body: bytes | str, settings: GitHubSettings) -> Request | None:
    """`body` is that of a `pull_request` or an `issue_comment` event."""
    payload = _Payload.model_validate_json(body)
    if payload.repository.full_name.lower() != settings.repository.lower():
        return None
    if payload.issue and payload.issue.pull_request and payload.comment and payload.action == "created":
        return _command(payload.issue.number, payload.comment, payload.sender)
    if (pull := payload.pull_request) is None:
        return None
    label = settings.label.lower()
    if payload.action == "labeled" and payload.label and payload.label.name.lower() == label:
        return Request(pr=pull.number, pull=pull, asker=payload.sender.login)
    if payload.action in (*_PUSHES, "closed"):
        is_wanted = settings.on_push or any(each.name.lower() == label for each in pull.labels)
        return Request(pr=pull.number, pull=pull, before=payload.before, is_wanted=is_wanted)
    return None


def _command(pr: int, comment: Comment, sender: User) -> Request | None:
    first_line = comment.body.strip().partition("\n")[0].strip().lower()
    if command := _COMMAND.fullmatch(first_line):
        return Request(pr=pr, asker=sender.login, comment=comment.id, approves=command[1])
    return None
