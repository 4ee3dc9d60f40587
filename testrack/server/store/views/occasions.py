"""Runs as history sees them: which commit each tested, and how far it speaks for its branch."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import compress
from typing import NamedTuple

from sqlalchemy import select, type_coerce

from testrack.core.sources import Snapshot
from testrack.messages.runs import RunKind
from testrack.server.store.columns import Json
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Run

IS_HISTORY = Run.kind.in_([RunKind.JOB, RunKind.NIGHTLY, RunKind.PULL_REQUEST])
"""The other kinds answer a question, often about other commits than they seem to test."""
_SNAPSHOT = type_coerce(Run.snapshot, Json(Snapshot, remember=5000))
_USUAL_TRUNKS = ("main", "master")


class Mark(StrEnum):
    PULL_REQUEST = "pull request"
    DIRTY = "uncommitted changes"
    EXPERIMENT = "experiment"
    RERUN = "rerun"
    OLD_COMMIT = "older commit"
    """Its branch was already known to have moved on."""


_MARKS = (Mark.PULL_REQUEST, Mark.DIRTY, Mark.EXPERIMENT, Mark.RERUN, Mark.OLD_COMMIT)


class Occasion(NamedTuple):
    """One run."""

    id: int
    at: float
    kind: RunKind
    branch: str | None
    pr: int | None
    commit: str | None
    subject: str
    is_whole: bool
    marks: tuple[Mark, ...]

    def speaks_for(self, branch: str | None) -> bool:
        """It tested the branch's latest commit, as it was committed."""
        return self.branch == branch and all(mark is Mark.RERUN for mark in self.marks)


@dataclass
class _Branch:
    """What a job's runs, taken in order, show of a branch."""

    tip: Snapshot | None = None
    reached_at: float = 0
    tested: set[str | None] = field(default_factory=set)

    def is_past(self, tree: Snapshot) -> bool:
        if self.tip is None or tree.commit == self.tip.commit:
            return False
        if tree.commit in self.tested:
            return True
        # A commit that is dated in the future must not outdate those that follow it.
        tip_at = min(self.tip.committed_at or 0, self.reached_at)
        return tree.committed_at is not None and tree.committed_at < int(tip_at)

    def move_to(self, tree: Snapshot, now: float) -> None:
        if self.tip is None or tree.commit != self.tip.commit:
            self.tested.add(tree.commit)
            self.tip, self.reached_at = tree, now


def of_jobs(db: Transaction, jobs: Collection[str], branch: str = "", *, most: int = 1000) -> list[Occasion]:
    """Newest first."""
    query = (
        select(Run.id, Run.job, Run.created_at, Run.kind, Run.branch, Run.pr, _SNAPSHOT)
        .add_columns(Run.is_whole, Run.is_experiment, Run.rerun_of)
        .where(Run.job.in_(jobs), IS_HISTORY, *([Run.branch == branch] if branch else []))
    )
    rows = db.connection().execute(query.order_by(Run.id.desc()).limit(most)).all()
    branches: dict[tuple[str, str | None], _Branch] = defaultdict(_Branch)
    found = []
    for run_id, job, at, kind, name, pr, tree, is_whole, is_experiment, rerun_of in reversed(rows):
        commit, subject, is_dirty = (tree.commit, tree.subject, tree.dirty) if tree else (None, "", False)
        is_old = False
        if commit and not pr:
            line = branches[job, name]
            if rerun_of:
                is_old = line.tip is not None and commit != line.tip.commit
            # A schedule asks the repository, so it is right even about a branch that was set back.
            elif kind is RunKind.NIGHTLY or not (is_old := line.is_past(tree)):
                line.move_to(tree, at)
        marks = tuple(compress(_MARKS, (pr, is_dirty, is_experiment, rerun_of, is_old)))
        found.append(Occasion(run_id, at, kind, name, pr, commit, subject, is_whole, marks))
    return found[::-1]


def trunk(newest_first: Sequence[Occasion]) -> str | None:
    """The branch that is meant where none is named."""
    nightly = [run.branch for run in newest_first if run.kind is RunKind.NIGHTLY]
    names = nightly or [run.branch for run in newest_first if not run.pr]
    usual = (name for name in _USUAL_TRUNKS if name in names)
    return next(usual, names[0] if names else None)
