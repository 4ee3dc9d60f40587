"""Starting child runs, and reading them.

A question is answered by a plain function that asks for one child run after another. Asking for a new one
starts it and raises; when that run has ended, the function is called again from the top, and gets further.
So it keeps no state, and outlives a restart of the server. It must ask for the same runs each time, and
change nothing before it has every reply.
"""

from collections.abc import Sequence
from functools import cached_property

from sqlalchemy import select
from sqlalchemy.orm import selectinload, undefer

from testrack.core.errors import TestrackError
from testrack.core.file_roles import is_data
from testrack.core.job_file.job import Job
from testrack.core.job_file.patterns import matches
from testrack.core.sources import Snapshot, Source
from testrack.core.storage.bundle import Bundle
from testrack.messages.answers import Behaviour, Trial
from testrack.messages.questions import AgainstBase
from testrack.messages.results import Result
from testrack.messages.runs import Blame, BuildState
from testrack.messages.submission import Selection, Submission
from testrack.server.questions import trials
from testrack.server.runs.submitting.new_run import checkout_of, purpose_of, submit
from testrack.server.store import results
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Run


class UnansweredError(TestrackError):
    """A child run has been started."""

    def __init__(self, child: Run) -> None:
        self.child = child


class Reply:
    """A run whose own work is done."""

    def __init__(self, db: Transaction, run: Run) -> None:
        self._db, self.run = db, run

    @cached_property
    def results(self) -> dict[trials.Key, Result]:
        return {trials.key(result): result for result in results.every(self._db, self.run)}

    def selected(self) -> list[Result]:
        """Without the other rows of a command, when one row was asked for."""
        patterns = {test for selection in self.run.submission.selections for test in selection.tests}
        return [each for each in self.results.values() if any(matches(each.test, p) for p in patterns)]

    def trial(self, of: Result) -> Trial:
        """What became here of a test that gave `of` in another run."""
        if obstacle := self.obstacle(of.suite):
            return obstacle
        found = self.results.get(trials.key(of))
        return trials.trial(found, self.run.id) if found else self._untried(Behaviour.IS_ABSENT)

    def obstacle(self, suite: str) -> Trial | None:
        """Why the results of the suite, if it has any, say nothing."""
        run = self.run
        errors = [each for each in run.errors if each.suite in (None, suite)]
        if trouble := next((each for each in errors if each.blame is Blame.FARM), None):
            return self._untried(Behaviour.FARM_TROUBLE, trouble.message)
        needed = run.submission.job.suites[suite].build
        for build in run.builds:
            if build.state is BuildState.FAILED and (build.name in needed or not run.snapshot):
                return self._untried(Behaviour.DOES_NOT_BUILD, build.message)
        groups = [group for group in run.groups if group.suite == suite]
        if groups and all(group.listed is not None for group in groups):
            return None
        message = next((each.message for each in errors if each.suite), "")
        return self._untried(Behaviour.DOES_NOT_START if groups else Behaviour.IS_ABSENT, message)

    def _untried(self, behaviour: Behaviour, message: str = "") -> Trial:
        return Trial(behaviour=behaviour, run=self.run.id, message=message)


class Children:
    """A `stage` is what the parent waits for. With its `detail`, it names one question."""

    def __init__(self, db: Transaction, parent: Run) -> None:
        self.db, self.parent = db, parent
        self.own = Reply(db, parent)
        whole = (undefer(Run.problems), selectinload(Run.builds), selectinload(Run.groups))
        ended = db.scalars(select(Run).filter_by(parent_id=parent.id).options(*whole))
        self._ended = {run.purpose: run for run in ended}

    def ask(
        self,
        stage: str,
        source: Source,
        selections: Sequence[Selection],
        *,
        detail: str = "",
        job: Job | None = None,
        times: int = 0,
        device: str | None = None,
    ) -> Reply:
        """With `times`, each test is executed exactly that often. Without selections, nothing is."""
        if (purpose := purpose_of(stage, detail)) in self._ended:
            return Reply(self.db, self._ended[purpose])
        asked = self.parent.submission
        job = job or asked.job
        submission = Submission(
            job=_repeating(job, times) if times else job,
            source=source,
            source_name=asked.source_name,
            selections=tuple(selections),
            device=device or (None if any(selection.place for selection in selections) else asked.device),
            inputs=asked.inputs if source == self.parent.snapshot else self.lent_inputs,
            borrowed=asked.borrowed,
            pr=asked.pr,
        )
        child = submit(self.db, submission, parent=self.parent, stage=stage, detail=detail)
        if not selections:
            child.unplanned = ()
        raise UnansweredError(child)

    @cached_property
    def lent_inputs(self) -> str | None:
        """Code may have been built from the change, and a base that ran it would excuse its faults."""
        asked, blobs = self.parent.submission, self.db.store.blobs
        if not (asked.inputs and isinstance(asked.question, AgainstBase)):
            return asked.inputs
        inputs = asked.inputs

        def data_only() -> str:
            files = blobs.bundle(inputs).files
            data = {name: file for name, file in files.items() if is_data(name, file, blobs)}
            return blobs.put_bundle(Bundle(files=data))

        return self.db.reading(self.parent, "lent inputs", data_only)

    @cached_property
    def borrowed(self) -> list[str]:
        """The files that every commit gets from the working tree."""
        if not (bundle := self.parent.submission.borrowed):
            return []
        return self.db.reading(self.parent, "borrowed", lambda: sorted(self.db.store.bundle(bundle).files))

    def base(self, source: Source) -> Snapshot | Trial:
        """The base as a stored tree, or why it could not be had."""
        if isinstance(source, Snapshot):
            return source
        run = checkout_of(self.db, self.parent, source)
        if not run.status.is_final:
            raise UnansweredError(run)
        reasons = "; ".join(error.message for error in run.errors)
        return run.snapshot or Trial(behaviour=Behaviour.FARM_TROUBLE, run=run.id, message=reasons)


def _repeating(job: Job, times: int) -> Job:
    change = {"repeat": times, "retries": 0}
    if times == 1:
        change["identical"] = False  # One execution has none to be compared with.
    suites = {name: suite.model_copy(update=change) for name, suite in job.suites.items()}
    return job.model_copy(update={"suites": suites})
