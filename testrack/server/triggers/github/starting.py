"""From a webhook's request to a run, or to the reason why there is none."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

from testrack.builder.inputs import store_allowed_inputs
from testrack.core.errors import InputError, TestrackError
from testrack.core.job_file.job import GitRemote
from testrack.core.paths import fits_glob
from testrack.core.sources import GitSource
from testrack.messages.questions import AgainstBase
from testrack.messages.runs import Status
from testrack.messages.sections import Section
from testrack.messages.submission import Submission
from testrack.server.runs.submitting.new_run import submit
from testrack.server.runs.submitting.unstarted import record_unstarted
from testrack.server.store.database import Store
from testrack.server.store.schema.farm import Head
from testrack.server.triggers.github import heads, job_changes, publishing
from testrack.server.triggers.github.client import GitHub
from testrack.server.triggers.github.events import Pull, Request
from testrack.server.triggers.github.heads import Hold
from testrack.server.triggers.github.settings import GitHubSettings
from testrack.server.triggers.outbox import job_files, queue

CONSIDER = "github.consider"

log = logging.getLogger(__name__)


class _Plan(NamedTuple):
    submission: Submission
    sections: tuple[Section, ...]


def consider(store: Store, settings: GitHubSettings, github: GitHub, subject: str) -> None:
    request = Request.model_validate_json(subject)
    if request.asker and not github.can_write(request.asker):
        log.info("%s asked for a run of PR %d without write access", request.asker, request.pr)
        return
    pull = request.pull or github.pull(request.pr)
    with store.write() as db:
        seen = heads.follow(db, pull, request.before)
    if seen is None or request.approves not in (None, seen.commit):
        return
    key = f"github/{request.digest()}"
    hold = _hold(settings, github, request, pull, was_approved=seen.run_id is not None)
    planned = hold or _plan(store, settings, pull, key)
    with store.write() as db:
        head = heads.current(db, pull.number)
        if not (head and head.id == seen.id and head.is_open and _needs_a_run(head, request)):
            return
        if isinstance(planned, Hold):
            head.hold = planned
        elif isinstance(planned, _Plan):
            head.run = submit(db, planned.submission)
            head.run.sections = planned.sections
        else:
            source = GitSource(url=settings.clone_url, ref=head.commit)
            head.run = record_unstarted(db, "github", str(planned), source=source, key=key, pr=head.pr)
        if head.run:
            queue.once(db, publishing.ENDED, head.run.id, after=head.run)
        publishing.refresh(db, head)


def _needs_a_run(head: Head, request: Request) -> bool:
    if head.run is None or head.run.status is Status.CANCELLED:
        return True
    return head.run.status.is_final and request.asker is not None


def _hold(
    settings: GitHubSettings, github: GitHub, request: Request, pull: Pull, *, was_approved: bool
) -> Hold | None:
    if not request.is_wanted:
        return Hold.UNASKED
    if not request.asker and not _is_affected(settings, github, pull.number):
        return Hold.UNAFFECTED
    if pull.is_fork and not (request.approves or was_approved):
        return Hold.UNAPPROVED
    return None


def _is_affected(settings: GitHubSettings, github: GitHub, pr: int) -> bool:
    """When in doubt, yes: a needless run is better than a missing one."""
    if "." in settings.paths and not settings.ignore_paths:
        return True
    try:
        paths = github.changed_paths(pr)
    except TestrackError as error:
        log.warning("PR %d is tested whatever it changes, because %s", pr, error)
        return True
    return paths is None or any(
        _is_among(path, settings.paths) and not _is_among(path, settings.ignore_paths) for path in paths
    )


def _is_among(path: str, globs: Iterable[str]) -> bool:
    """A glob that names a folder stands for all in it."""
    parts = path.split("/")
    return any(
        glob == "." or fits_glob(parts[:depth], tuple(glob.split("/")))
        for glob in globs
        for depth in range(1, len(parts) + 1)
    )


def _plan(store: Store, settings: GitHubSettings, pull: Pull, key: str) -> _Plan | InputError:
    try:
        file = job_files.read(settings.clone_url, f"refs/heads/{pull.base.ref}", settings.job, store.home)
        folder = file.source()
        inputs = store_allowed_inputs(file.job, settings.inputs, store.blobs, store.home)
    except InputError as error:
        return error
    if isinstance(file.job.source, GitRemote):
        return InputError(f"{file.path}: source must be a folder, or the pull request's code is not tested")
    source = folder.model_copy(update={"ref": pull.head.sha})
    base = source.model_copy(update={"merge_base_with": file.commit})
    submission = Submission(
        job=file.job,
        source=source,
        inputs=inputs,
        question=AgainstBase(base=base, affected=settings.affected),
        key=key,
        pr=pull.number,
        command=("testrack", "run", file.path),
    )
    return _Plan(submission, job_changes.sections(file, pull.head.sha, store.home))
