"""Finding an earlier pass over a suite."""

from collections.abc import Iterator

from sqlalchemy import Text, select, type_coerce

from testrack.messages.runs import Status
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Group, Run


def whole_passes(db: Transaction, run: Run, suite: str, name: str, commit: str) -> Iterator[Group]:
    """Those of that commit which ended before `run` began, newest first. A pull request's are not trusted."""
    like = (
        select(Group)
        .filter_by(suite=suite, name=name, closed=True)
        .join(Run)
        .filter_by(job=run.job, parent_id=None, pr=None)
        .where(Run.status.in_([Status.PASSED, Status.FAILED]), Run.finished_at < run.created_at)
        .where(type_coerce(Run.snapshot, Text).contains(f'"commit":"{commit}"'))
        .order_by(Group.id.desc())
    )
    for group in db.scalars(like).all():
        is_clean = group.run.snapshot and not group.run.snapshot.dirty
        if is_clean and group.listed is not None and group.plan.is_whole:
            yield group
