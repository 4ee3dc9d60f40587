"""The tables of runs and their results, which stay until retention removes them."""

from sqlalchemy import ForeignKey, Index, UniqueConstraint, false
from sqlalchemy.orm import Mapped, mapped_column, relationship, validates

from testrack.core.devices import Facts
from testrack.core.job_file.job import Suite
from testrack.core.outcomes import Outcome, Verdict
from testrack.core.sources import Snapshot
from testrack.core.vulkan.coverage import Coverage
from testrack.core.wire.work import BuildWork, CheckoutWork
from testrack.messages.answers import Answer
from testrack.messages.nights import Changes
from testrack.messages.results import Judgement, LogRange
from testrack.messages.runs import BuildState, Counts, Problem, RunKind, Status
from testrack.messages.sections import Section
from testrack.messages.submission import Submission
from testrack.server.scheduling.eligibility import GroupPlan
from testrack.server.store.columns import Json, word
from testrack.server.store.schema.base import NEVER_REUSED, Table, belongs_to, partial_index
from testrack.server.verdicts.gpu_use import GpuTotals

AT_ONCE = 0
"""As a run's `due_at`: something has happened that may move it on."""


class Run(Table):
    __tablename__ = "runs"
    __table_args__ = (partial_index("ix_runs_open", "scope", where="finished_at IS NULL"), NEVER_REUSED)

    scope: Mapped[str]
    key: Mapped[str | None] = mapped_column(unique=True)
    parent_id: Mapped[int | None] = belongs_to("runs")
    kind: Mapped[RunKind] = mapped_column(word(RunKind), default=RunKind.JOB, server_default="job")
    purpose: Mapped[str | None]
    """Which of its parent's questions a child run answers."""
    stage: Mapped[str | None]
    """What that parent is doing meanwhile."""
    rerun_of: Mapped[int | None]
    """No foreign key: retention may remove that run first."""
    submission: Mapped[Submission] = mapped_column(Json(Submission, remember=256))
    job: Mapped[str] = mapped_column(index=True)
    branch: Mapped[str | None]
    pr: Mapped[int | None]
    schedule: Mapped[str | None] = mapped_column(index=True)
    priority: Mapped[int]
    status: Mapped[Status] = mapped_column(word(Status), default=Status.QUEUED)
    waiting: Mapped[str | None] = mapped_column(Json(str))
    snapshot: Mapped[Snapshot | None] = mapped_column(Json(Snapshot))
    commit: Mapped[str | None]
    is_dirty: Mapped[bool] = mapped_column(default=False, server_default=false())
    is_experiment: Mapped[bool] = mapped_column(default=False, server_default=false())
    is_whole: Mapped[bool] = mapped_column(default=False, server_default=false())
    """It has ended, and ran every test of its job as the job defines it."""
    history: Mapped[tuple[str, ...]] = mapped_column(Json(tuple[str, ...]), default=(), deferred=True)
    """The commits that the source's `history_since` asked for."""
    unplanned: Mapped[tuple[str, ...]] = mapped_column(Json(tuple[str, ...]))
    """The suites that still wait for a build or a device."""
    problems: Mapped[tuple[Problem, ...]] = mapped_column(
        Json(tuple[Problem, ...]), default=(), deferred=True
    )
    sections: Mapped[tuple[Section, ...]] = mapped_column(
        Json(tuple[Section, ...]), default=(), deferred=True
    )
    """What child runs found out, and what changed since the night before."""
    changes: Mapped[Changes | None] = mapped_column(Json(Changes), deferred=True)
    answer: Mapped[Answer | None] = mapped_column(Json(Answer), deferred=True)
    coverage: Mapped[Coverage | None] = mapped_column(Json(Coverage), deferred=True)
    unused_shaders: Mapped[tuple[str, ...]] = mapped_column(
        Json(tuple[str, ...]), default=(), server_default="[]", deferred=True
    )
    created_at: Mapped[float]
    started_at: Mapped[float | None]
    served_at: Mapped[float]
    """When it last held a lease. Its priority grows from then."""
    due_at: Mapped[float] = mapped_column(default=AT_ONCE)
    """When the reconciler next looks at it."""
    starved_at: Mapped[float | None]
    """Since when a suite that is not planned yet has had no device."""
    unclaimed_at: Mapped[float | None]
    """Since when it has been granted leases, and no worker has taken one up."""
    finished_at: Mapped[float | None]

    builds: Mapped[list["Build"]] = relationship(
        back_populates="run", order_by="Build.id", passive_deletes=True
    )
    groups: Mapped[list["Group"]] = relationship(
        back_populates="run", order_by="Group.id", passive_deletes=True
    )

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.blame.is_error]

    @validates("snapshot")
    def _take_commit(self, _: str, snapshot: Snapshot | None) -> Snapshot | None:
        self.commit, self.is_dirty = (snapshot.commit, snapshot.dirty) if snapshot else (None, False)
        return snapshot


class Build(Table):
    """A build or a checkout. Those that succeeded are the build cache."""

    __tablename__ = "builds"

    run_id: Mapped[int] = belongs_to("runs")
    name: Mapped[str]
    work: Mapped[CheckoutWork | BuildWork] = mapped_column(Json(CheckoutWork | BuildWork, remember=256))
    state: Mapped[BuildState] = mapped_column(word(BuildState), index=True)
    message: Mapped[str] = mapped_column(Json(str), default="")
    log_range: Mapped[LogRange | None] = mapped_column(Json(LogRange))
    key: Mapped[str | None] = mapped_column(index=True)
    bundle: Mapped[str | None]
    declined: Mapped[dict[str, str]] = mapped_column(Json(dict[str, str]))
    """The builders that cannot do it, and why."""
    losses: Mapped[int] = mapped_column(default=0)
    queued_at: Mapped[float]

    run: Mapped[Run] = relationship(back_populates="builds")


class DeviceKind(Table):
    """The facts that like devices share. Rows never change."""

    __tablename__ = "kinds"
    __table_args__ = (NEVER_REUSED,)

    digest: Mapped[str] = mapped_column(unique=True)
    facts: Mapped[Facts] = mapped_column(Json(Facts))


class Group(Table):
    """One pass over one suite, shared by the devices that qualify."""

    __tablename__ = "suite_groups"

    run_id: Mapped[int] = belongs_to("runs")
    suite: Mapped[str] = mapped_column(index=True)
    name: Mapped[str]
    plan: Mapped[GroupPlan] = mapped_column(Json(GroupPlan, remember=1024))
    pin: Mapped[str | None]
    """The one device that may run it."""
    device: Mapped[str]
    kind_id: Mapped[int] = mapped_column(ForeignKey("kinds.id"))
    """With `device`: what results name when no device executed them."""
    listed: Mapped[int | None]
    excused: Mapped[int] = mapped_column(default=0)
    """How many of the listed tests no device of the group may run."""
    startup_s: Mapped[float] = mapped_column(default=0)
    reruns_left: Mapped[int]
    counts: Mapped[dict[int, Counts]] = mapped_column(Json(dict[int, Counts]))
    """By kind of device."""
    gpu_totals: Mapped[GpuTotals] = mapped_column(
        Json(GpuTotals, compact=True), default=GpuTotals(), server_default="{}"
    )
    closed: Mapped[bool] = mapped_column(default=False)

    run: Mapped[Run] = relationship(back_populates="groups")

    @property
    def spec(self) -> Suite:
        """The suite, as the job defines it."""
        return self.run.submission.job.suites[self.suite]

    @property
    def is_complete(self) -> bool:
        """Every test of the suite was asked for, and each was executed or skipped."""
        is_cut_short = any(counts.get(Verdict.INFRA) for counts in self.counts.values())
        return self.listed is not None and self.plan.is_whole and not is_cut_short


class Result(Table):
    """The columns repeat what queries need of the judgement."""

    __tablename__ = "results"
    __table_args__ = (
        UniqueConstraint("group_id", "test"),
        Index(None, "run_id", "id"),
        Index(None, "test", "id"),
        partial_index("ix_results_failing", "run_id", "id", where="verdict IS NOT NULL"),
        partial_index(
            "ix_results_causes", "run_id", "verdict", "signature", "id", where="verdict IS NOT NULL"
        ),
    )

    run_id: Mapped[int]
    group_id: Mapped[int]
    """No foreign keys: checking them would slow the one table that is large."""
    test: Mapped[str]
    case_of: Mapped[str | None]
    device: Mapped[str]
    kind_id: Mapped[int]
    outcome: Mapped[Outcome] = mapped_column(word(Outcome))
    verdict: Mapped[Verdict | None] = mapped_column(word(Verdict))
    signature: Mapped[str | None]
    duration_s: Mapped[float]
    judgement: Mapped[Judgement] = mapped_column(Json(Judgement, compact=True))


class Span(Table):
    """A stretch of one device's or builder's time."""

    __tablename__ = "spans"

    run_id: Mapped[int] = belongs_to("runs")
    lane: Mapped[str]
    activity: Mapped[str]
    """`checkout`, `build`, `deploy`, `list`, `test` or `fault`."""
    label: Mapped[str]
    started: Mapped[float]
    ended: Mapped[float]
    bytes_pushed: Mapped[int] = mapped_column(default=0)
