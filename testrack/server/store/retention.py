"""Removing old runs, their logs, and the files that nothing needs any more."""

import logging
import re
import time
from collections.abc import Iterator

from sqlalchemy import ColumnElement, Text, delete, or_, select, type_coerce

from testrack.core.job_file.mapping import YamlMapping
from testrack.core.job_file.values import Duration
from testrack.server.store.columns import Json
from testrack.server.store.database import Store, Transaction
from testrack.server.store.schema.runs import Build, Group, Result, Run
from testrack.server.store.schema.work import Lease

_DAY_S = 24 * 3600
_DIGEST = re.compile(r'"([0-9a-f]{64})"')
_ROWS_AT_ONCE = 500
_RESULTS_PER_TURN = 2000
_PAUSE_S = 0.02
"""Between turns with the write lock, which is not fair to those who wait."""

log = logging.getLogger(__name__)


class Retention(YamlMapping):
    runs: Duration = 90 * _DAY_S
    """From a run's end, for its results, logs and pulled files."""
    builds: Duration = 14 * _DAY_S
    """For its source and build outputs, which a rerun and the build cache need."""


def enforce(store: Store, policy: Retention, among: ColumnElement[bool] | None = None) -> None:
    """`among` limits which runs may be touched."""
    now = time.time()

    def ended_before(age_s: float) -> ColumnElement[bool]:
        is_old = Run.finished_at.is_not(None) & (Run.finished_at < now - age_s)
        return is_old if among is None else is_old & among

    with store.read() as db:
        expired = db.scalars(select(Run.id).filter_by(parent_id=None).where(ended_before(policy.runs))).all()
    runs = sum(_remove_family(store, run_id) for run_id in expired)
    with store.read() as db:
        named = set(_named_blobs(db, ~ended_before(policy.builds)))
    blobs = _sweep(store, named)
    if runs or blobs:
        log.info("retention removed %d runs and %d files", runs, blobs)


def _remove_family(store: Store, root: int) -> int:
    """A run and its children go together, and only when all of them are at rest, which they then stay."""
    with store.read() as db:
        family, generation = [root], [root]
        while generation := list(db.scalars(select(Run.id).where(Run.parent_id.in_(generation)))):
            family += generation
        is_busy = or_(Run.finished_at.is_(None), Run.id.in_(select(Lease.run_id)))
        if db.scalar(select(Run.id).where(Run.id.in_(family), is_busy).limit(1)):
            return 0
    some = select(Result.id).where(Result.run_id.in_(family)).limit(_RESULTS_PER_TURN)
    while True:
        with store.write() as db:
            if ids := db.scalars(some).all():
                db.execute(delete(Result).where(Result.id.in_(ids)))
            if len(ids) < _RESULTS_PER_TURN:
                db.execute(delete(Run).filter_by(id=root))
                break
        time.sleep(_PAUSE_S)
    for run_id in family:
        store.logs.path(run_id).unlink(missing_ok=True)
        store.logs.output_path(run_id).unlink(missing_ok=True)
    return len(family)


def _named_blobs(db: Transaction, is_recent: ColumnElement[bool]) -> Iterator[str]:
    """Whatever looks like a digest in a record counts, so that a new field is safe without a change here."""
    recent = select(Run.id).where(is_recent)
    yield from filter(None, db.scalars(select(Build.bundle).where(Build.run_id.in_(recent))))
    judgement = type_coerce(Result.judgement, Text)
    queries = [select(judgement).where(judgement.contains('"files":'))]
    for run_id in (Run.id, Build.run_id, Group.run_id):
        records = (column for column in run_id.table.columns if isinstance(column.type, Json))
        queries += [select(type_coerce(column, Text)).where(run_id.in_(recent)) for column in records]
    for query in queries:
        for text in filter(None, db.scalars(query.execution_options(yield_per=_ROWS_AT_ONCE))):
            yield from _DIGEST.findall(text)


def _sweep(store: Store, named: set[str]) -> int:
    """Bundles go first, and those that stay keep their files, so a bundle that exists is whole.

    A blob that was uploaded or asked for within a day stays: a run that needs it may be on its way.
    """
    blobs = store.blobs
    names = {path.name for path in blobs.root.iterdir()}
    bundles = {name for name in names if blobs.listed_in(name)}
    indexes = set(filter(blobs.is_index, bundles))
    removed = 0
    for listing in (indexes, bundles - indexes):
        gone = {name for name in listing - named if blobs.discard(name, spare_s=_DAY_S)}
        named = named | {digest for name in listing - gone for digest in blobs.listed_in(name)}
        removed += len(gone)
    return removed + sum(blobs.discard(name, spare_s=_DAY_S) for name in names - bundles - named)
