"""What a pull request does to the job. Its run uses the base branch's, so a reviewer would not see it."""

from pathlib import Path

from testrack.builder.deadline import Deadline
from testrack.builder.git.calls import GIT_TIMEOUT_S
from testrack.builder.git.clones import cloned
from testrack.core.errors import InputError
from testrack.core.job_file.job import Job
from testrack.messages.sections import Section
from testrack.server.questions import blame, wording
from testrack.server.triggers.outbox import job_files

_TITLE = "Changes to the job, which this run did not use"


def sections(used: job_files.JobFile, head: str, cache: Path) -> tuple[Section, ...]:
    """Against the merge base, so that what the base branch did since is not put down to the pull request."""
    try:
        with cloned(used.url, cache, Deadline("finding the merge base", GIT_TIMEOUT_S)) as clone:
            fork = clone.history.ask("merge-base", used.commit, clone.resolve(head))
        before = job_files.read(used.url, fork or used.commit, used.path, cache).job
    except InputError:  # The job is newer than the fork, or the commit is gone, as its checkout will say.
        return ()
    try:
        lines = _changes(before, job_files.read(used.url, head, used.path, cache).job)
    except InputError as error:
        lines = [f"breaks the job file: {error}"]
    return (Section.of(_TITLE, lines),) if lines else ()


def _changes(before: Job, after: Job) -> list[str]:
    added = blame.added_expectations(after, before)
    return [
        *(f"adds an expectation: {wording.expectation(entry)}" for entry in added),
        *(f'removes suite "{name}"' for name in before.suites if name not in after.suites),
        *(f'adds suite "{name}"' for name in after.suites if name not in before.suites),
        *(
            f'alters suite "{name}"'
            for name, new in after.suites.items()
            if before.suites.get(name, new) != new
        ),
        *(["alters the builds"] if before.builds != after.builds else []),
    ]
