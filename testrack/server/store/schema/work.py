"""The tables of work that is under way, and of who can do it."""

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from testrack.core.devices import Health, State
from testrack.core.wire.sync import PROTOCOL
from testrack.server.scheduling.eligibility import Requirement
from testrack.server.store.columns import Json, word
from testrack.server.store.schema.base import NEVER_REUSED, Table, belongs_to, partial_index
from testrack.server.store.schema.runs import Build, Group, Run


class Queue(Table):
    """The tests of a group that ask the same of a device."""

    __tablename__ = "queues"
    __table_args__ = (NEVER_REUSED,)

    run_id: Mapped[int] = belongs_to("runs")
    group_id: Mapped[int] = belongs_to("suite_groups")
    requirement: Mapped[Requirement] = mapped_column(Json(Requirement, remember=1024))
    breadth: Mapped[int]
    """How many devices could take it when it was made. The narrowest goes first."""
    held: Mapped[bool] = mapped_column(default=False)
    """It waits for the reference driver's outputs."""
    starved_at: Mapped[float | None]

    group: Mapped[Group] = relationship(lazy="joined", innerjoin=True)


class Batch(Table):
    """Tests for one process start. The row goes when they are done."""

    __tablename__ = "batches"
    __table_args__ = (
        partial_index("ix_batches_waiting", "run_id", "breadth", "rank", where="lease_id IS NULL"),
    )

    run_id: Mapped[int]
    queue_id: Mapped[int] = belongs_to("queues")
    lease_id: Mapped[int | None] = mapped_column(index=True)
    breadth: Mapped[int]
    rank: Mapped[float]
    """The estimated seconds, negated, so that the longest sorts first."""
    tests: Mapped[tuple[str, ...] | None] = mapped_column(Json(tuple[str, ...]))
    """None asks for the list of tests."""
    repeat: Mapped[int]
    executed: Mapped[int] = mapped_column(default=0)
    losses: Mapped[int] = mapped_column(default=0)
    """How many leases in a row ended without progress on these tests."""

    queue: Mapped[Queue] = relationship()


class Worker(Table):
    __tablename__ = "workers"
    __table_args__ = (UniqueConstraint("scope", "role", "name"),)

    scope: Mapped[str]
    role: Mapped[str]
    name: Mapped[str]
    slots: Mapped[int]
    online: Mapped[bool]
    seen_at: Mapped[float]
    protocol: Mapped[int] = mapped_column(default=PROTOCOL, server_default="1")
    instance: Mapped[str | None]
    """The process that has the name."""


class Pulse(Table):
    """When a scope's record was last written. A gap shows that its farm stood still, or its clock stepped."""

    __tablename__ = "pulses"

    scope: Mapped[str] = mapped_column(unique=True)
    at: Mapped[float]


class Device(Table):
    __tablename__ = "devices"
    __table_args__ = (UniqueConstraint("scope", "name"),)

    scope: Mapped[str]
    name: Mapped[str]
    worker_id: Mapped[int] = belongs_to("workers")
    kind_id: Mapped[int | None] = mapped_column(ForeignKey("kinds.id"))
    state: Mapped[State] = mapped_column(word(State))
    health: Mapped[Health] = mapped_column(Json(Health))
    drained: Mapped[str | None] = mapped_column(Json(str))
    workdirs: Mapped[tuple[str, ...]] = mapped_column(
        "slots", Json(tuple[str, ...], remember=256), default=()
    )
    """The folders it was last given files for."""

    worker: Mapped[Worker] = relationship()


class Lease(Table):
    """One worker's right to one device or one build. The row goes when the lease ends."""

    __tablename__ = "leases"
    __table_args__ = (NEVER_REUSED,)

    run_id: Mapped[int] = belongs_to("runs")
    worker_id: Mapped[int] = belongs_to("workers")
    device_id: Mapped[int | None] = mapped_column(ForeignKey("devices.id", ondelete="CASCADE"), unique=True)
    build_id: Mapped[int | None] = mapped_column(ForeignKey("builds.id", ondelete="CASCADE"), unique=True)
    priority: Mapped[int]
    holder: Mapped[str | None]
    received: Mapped[int] = mapped_column(default=0)
    """How many of its events are recorded."""
    yielding: Mapped[bool] = mapped_column(default=False)
    published_at: Mapped[float] = mapped_column(default=0)
    seen_at: Mapped[float]
    activity: Mapped[str | None]
    label: Mapped[str | None]
    since: Mapped[float | None]
    """With those two: the last span that its holder began. None once that has ended."""

    run: Mapped[Run] = relationship()
    worker: Mapped[Worker] = relationship()
    device: Mapped[Device | None] = relationship(lazy="joined")
    build: Mapped[Build | None] = relationship()

    @property
    def lane(self) -> str:
        """The name of its device or its builder."""
        return self.device.name if self.device else self.worker.name
