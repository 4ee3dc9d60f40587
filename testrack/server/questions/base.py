"""The base of a change, as something to put questions to."""

from collections.abc import Sequence

from testrack.core.sources import Snapshot
from testrack.messages.answers import Behaviour, Trial
from testrack.messages.questions import AgainstBase
from testrack.messages.results import Result
from testrack.messages.submission import Selection, selections_for
from testrack.server.questions.blame import job_for_base
from testrack.server.questions.children import Children, Reply


class Base:
    """`obstacles` holds the suites that it cannot run. They are not asked for again."""

    def __init__(self, children: Children, question: AgainstBase) -> None:
        self._children = children
        run = children.parent
        tree = children.base(question.base)
        self.snapshot = tree if isinstance(tree, Snapshot) else None
        self.job = job_for_base(run.submission.job, question.job) if question.job else run.submission.job
        absent = Trial(
            behaviour=Behaviour.IS_ABSENT, run=run.id, message="the change adds the suite to the job"
        )
        self.obstacles = {
            suite: tree if isinstance(tree, Trial) else absent
            for suite in run.submission.suites
            if isinstance(tree, Trial) or suite not in self.job.suites
        }

    def ask(
        self, stage: str, selections: Sequence[Selection], times: int = 0, detail: str = ""
    ) -> Reply | None:
        selections = [selection for selection in selections if selection.suite not in self.obstacles]
        if not (selections and self.snapshot):
            return None
        reply = self._children.ask(stage, self.snapshot, selections, detail=detail, job=self.job, times=times)
        self.obstacles |= {
            selection.suite: found for selection in selections if (found := reply.obstacle(selection.suite))
        }
        return reply

    def try_again(
        self, stage: str, results: Sequence[Result], times: int = 0, detail: str = ""
    ) -> dict[int, Trial]:
        """By the id of each result, what its test does on the base, on the same device."""
        known = dict(self.obstacles)
        reply = self.ask(stage, selections_for(results), times, detail)
        return {
            each.id: reply.trial(each) if reply and each.suite not in known else known[each.suite]
            for each in results
        }
