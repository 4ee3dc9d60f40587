"""How a run's time was spent. A span is stored when it ends; until then, its lease has it."""

from collections.abc import Sequence

from sqlalchemy import Select, func, select
from sqlalchemy.orm import joinedload

from testrack.messages.runs import Timings
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Run, Span
from testrack.server.store.schema.work import Lease


def so_far(lease: Lease, until: float) -> Span | None:
    """What its holder has begun and not ended, as a row that is not stored."""
    if lease.since is None:
        return None
    what = {"lane": lease.lane, "activity": lease.activity, "label": lease.label}
    return Span(run_id=lease.run_id, **what, started=lease.since, ended=max(lease.since, until))


def at_work(db: Transaction, run_ids: Sequence[int] | Select[int]) -> Sequence[Lease]:
    """The leases whose holders have begun something, the oldest open span first."""
    begun = select(Lease).where(Lease.run_id.in_(run_ids), Lease.activity.is_not(None))
    return db.scalars(begun.options(joinedload(Lease.worker)).order_by(Lease.since.nulls_last())).all()


def under_way(db: Transaction, run_ids: Sequence[int] | Select[int]) -> list[Span]:
    return [span for lease in at_work(db, run_ids) if (span := so_far(lease, db.now))]


def timings(db: Transaction, run: Run) -> Timings:
    unended = under_way(db, [run.id])

    def times(activity: str, query: Select[float, float]) -> list[tuple[float, float]]:
        stored = db.execute(query.where(Span.run_id == run.id, Span.activity == activity))
        found = [(started, ended) for started, ended in stored if started is not None]
        return sorted(found + [(span.started, span.ended) for span in unended if span.activity == activity])

    def busy_s(activity: str) -> float:
        """The time during which at least one such span was open."""
        total = reached = 0.0
        for started, ended in times(activity, select(Span.started, Span.ended)):
            total += max(0, ended - max(started, reached))
            reached = max(reached, ended)
        return round(total, 3)

    tests = times("test", select(func.min(Span.started), func.max(Span.ended)))
    return Timings(
        queue_s=round((run.started_at or run.finished_at or db.now) - run.created_at, 3),
        build_s=busy_s("build"),
        deploy_s=busy_s("deploy"),
        test_s=round(max(ended for _, ended in tests) - tests[0][0], 3) if tests else 0,
    )
