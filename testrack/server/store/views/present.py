"""A job as it is now, put together from its latest runs, any of which may have been partial."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import aliased, selectinload

from testrack.core.errors import InputError
from testrack.core.job_file.job import Expectation, Suite
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Group, Result, Run
from testrack.server.store.views.occasions import Mark, Occasion

_MOST_RUNS = 50
_FOREIGN = {Mark.EXPERIMENT, Mark.RERUN, Mark.OLD_COMMIT}


@dataclass
class Present:
    runs: Sequence[Run]
    """Back to the last whole one, newest first."""
    suites: dict[str, Suite] = field(default_factory=dict)
    expectations: Sequence[Expectation] = ()
    latest: list[Group] = field(default_factory=list)
    """Of each suite, its last complete passes. They say which tests it has."""
    elsewhere: list[Group] = field(default_factory=list)
    """Earlier ones, on the GPUs that those left out."""
    since: list[Group] = field(default_factory=list)
    """Later ones that were partial, or are under way."""

    @property
    def run_ids(self) -> list[int]:
        return sorted({group.run_id for group in (*self.latest, *self.elsewhere)})

    def has_test(self) -> ColumnElement[bool]:
        """For results that name every test."""
        return Result.group_id.in_(_ids([*self.latest, *self.since]))

    def is_last_result(self) -> ColumnElement[bool]:
        """For each test's last result on each GPU, in a query that joins their groups."""
        is_latest = Result.group_id.in_(_ids(self.latest))
        if not self.elsewhere:
            return is_latest
        newer, of_newer = aliased(Result), aliased(Group)
        still_there = exists().where(
            of_newer.id.in_(_ids(self.latest)),
            of_newer.suite == Group.suite,
            newer.group_id == of_newer.id,
            newer.test == Result.test,
        )
        return Result.group_id.in_(_ids([*self.latest, *self.elsewhere])) & (is_latest | still_there)


def of(db: Transaction, newest_first: Sequence[Occasion]) -> Present:
    runs = _runs(db, newest_first)
    present = Present(runs)
    names = {group.suite for run in runs for group in run.groups}
    with suppress(InputError):  # An older release stored a job that this one refuses.
        if job := next((run.submission.job for run in runs if run.groups), None):
            present.suites, present.expectations, names = job.suites, job.expectations, set(job.suites)
    passes: dict[str, dict[int, list[Group]]] = {}
    for group in (group for run in runs for group in run.groups if group.suite in names):
        passes.setdefault(group.suite, {}).setdefault(group.run_id, []).append(group)
    for by_run in passes.values():
        _add_suite(present, list(by_run.values()))
    return present


def with_shaders(present: Present) -> Run | None:
    """The run that says most about the job's shaders."""
    runs = [run for run in present.runs if run.groups]
    return max(runs, key=lambda run: (-len(shaders_left_out(present, run)), run.is_whole), default=None)


def shaders_left_out(present: Present, run: Run) -> list[str]:
    """The suites with shaders that the run did not ask for in full."""
    asked = {group.suite for group in run.groups if not group.plan.tests}
    return [name for name, suite in present.suites.items() if suite.shader_paths and name not in asked]


def _runs(db: Transaction, newest_first: Sequence[Occasion]) -> Sequence[Run]:
    """Pull requests, and then experiments, stand for a job that has run as nothing else."""
    plain = [run for run in newest_first if _FOREIGN.isdisjoint(run.marks)]
    chosen = [run for run in plain if not run.pr] or plain or newest_first
    whole = next((run for run in chosen if run.is_whole), None)
    ids = [run.id for run in chosen[:_MOST_RUNS] if not whole or run.id > whole.id]
    query = select(Run).where(Run.id.in_([*ids, whole.id] if whole else ids))
    return db.scalars(query.options(selectinload(Run.groups)).order_by(Run.id.desc())).all()


def _add_suite(present: Present, by_run: Sequence[Sequence[Group]]) -> None:
    taken: set[str] = set()
    partial: list[Group] = []
    for groups in by_run:
        complete = [group for group in groups if group.closed and group.is_complete]
        if taken:
            present.elsewhere += [group for group in complete if group.name not in taken]
        else:
            present.latest += complete
            partial += [group for group in groups if group not in complete]
        taken |= {group.name for group in complete}
        if len(complete) == len(groups) and not any(
            each.plan.fit.named or each.plan.movable for each in groups
        ):
            break
    if not taken:  # The fullest pass has to do.
        partial.remove(fullest := max(partial, key=lambda group: group.listed or 0))
        present.latest.append(fullest)
    present.since += partial


def _ids(groups: Iterable[Group]) -> list[int]:
    return [group.id for group in groups]
