"""Reading runs back."""

from collections import Counter
from collections.abc import Iterable

from sqlalchemy import func, select
from sqlalchemy.orm import selectinload

from testrack.core.errors import InputError
from testrack.messages.runs import (
    BuildReport,
    Counts,
    LeftOut,
    MetricKind,
    RunPage,
    RunReport,
    RunSummary,
    Status,
    Tally,
)
from testrack.server.store import spans
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Group, Run, Span


def counts(groups: Iterable[Group]) -> Counts:
    total: Counter[str] = Counter()
    for group in groups:
        for of_kind in group.counts.values():
            total += Counter(of_kind)
    return dict(total)


def summary(run: Run) -> RunSummary:
    return RunSummary(
        id=run.id,
        job=run.job,
        kind=run.kind,
        status=run.status,
        waiting=run.waiting,
        parent=run.parent_id,
        purpose=run.purpose,
        priority=run.priority,
        branch=run.branch,
        pr=run.pr,
        commit=run.commit,
        subject=run.snapshot.subject if run.snapshot else "",
        dirty=run.is_dirty,
        whole=run.is_whole,
        rerun_of=run.rerun_of,
        created_at=run.created_at,
        finished_at=run.finished_at,
        listed=sum(group.listed or 0 for group in run.groups),
        counts=counts(run.groups),
    )


def page(
    db: Transaction,
    *,
    job: str | None = None,
    branch: str | None = None,
    pr: int | None = None,
    status: Status | None = None,
    commit: str | None = None,
    parent: int | None = None,
    before: int | None = None,
    limit: int = 50,
) -> RunPage:
    """Newest first. Child runs are listed only under their parent, or by the start of their commit."""
    given = {"job": job, "branch": branch, "pr": pr, "status": status}
    wanted = {column: value for column, value in given.items() if value is not None}
    query = select(Run).filter_by(**wanted)
    if commit:
        query = query.where(Run.commit.startswith(commit.lower(), autoescape=True))
    if parent is not None or not commit:
        query = query.filter_by(parent_id=parent)
    if before is not None:
        query = query.where(Run.id < before)
    rows = db.scalars(query.options(selectinload(Run.groups)).order_by(Run.id.desc()).limit(limit + 1)).all()
    last_id = rows[limit - 1].id if len(rows) > limit else None
    return RunPage(runs=tuple(map(summary, rows[:limit])), next=last_id)


def report(db: Transaction, run: Run) -> RunReport:
    return RunReport(
        **dict(summary(run)),
        bytes_pushed=int(db.scalar(select(func.sum(Span.bytes_pushed)).filter_by(run_id=run.id)) or 0),
        timings=spans.timings(db, run),
        errors=tuple(error.message for error in run.errors),
        problems=run.problems,
        builds=tuple(
            BuildReport(name=build.name, state=build.state, message=build.message, log_range=build.log_range)
            for build in run.builds
        ),
        plan=tuple(_tally(db, group, kind_id) for group in run.groups for kind_id in group.counts),
        metrics=_metrics(run),
        left_out=tuple(
            LeftOut(suite=group.suite, group=group.name, tests=precedent.left_out, reason=precedent.reason)
            for group in run.groups
            if (precedent := group.plan.precedent)
        ),
        listing=_listing(run),
        shaders=run.coverage,
        unused_shaders=run.unused_shaders,
        sections=run.sections,
        answer=run.answer,
        command=run.submission.command,
        invocation=run.submission.invocation,
    )


def _metrics(run: Run) -> dict[str, dict[str, MetricKind]]:
    try:
        suites = {group.suite: group.spec for group in run.groups}
    except InputError:  # An older release stored a job that this one refuses.
        return {group.suite: {} for group in run.groups}
    return {
        name: {
            metric: MetricKind(better=better, unit=suite.metric_units.get(metric, ""))
            for metric, better in suite.declared_metrics.items()
        }
        for name, suite in suites.items()
        if suite.declared_metrics or suite.reports_cases
    }


def _listing(run: Run) -> dict[str, tuple[str, ...]]:
    by_suite: dict[str, tuple[str, ...]] = {}
    for group in run.groups if run.submission.list_only else ():
        by_suite[group.suite] = tuple(dict.fromkeys(by_suite.get(group.suite, ()) + group.plan.listing))
    return {name: by_suite[name] for name in run.submission.suites if name in by_suite} if by_suite else {}


def _tally(db: Transaction, group: Group, kind_id: int) -> Tally:
    facts = db.facts(kind_id)
    return Tally(
        suite=group.suite,
        group=group.name,
        gpu=facts.gpu,
        driver=facts.driver,
        driver_version=facts.driver_version,
        os_build=facts.os_build,
        counts=group.counts[kind_id],
        gpu_use=group.gpu_totals.seen.get(kind_id, {}),
    )
