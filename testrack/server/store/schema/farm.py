"""The tables that only a farm's server uses."""

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from testrack.server.store.schema.base import Table, belongs_to, partial_index
from testrack.server.store.schema.runs import Run


class Token(Table):
    __tablename__ = "tokens"

    name: Mapped[str] = mapped_column(unique=True)
    sha256: Mapped[str] = mapped_column(unique=True)
    role: Mapped[str]
    created_at: Mapped[float]


class OutboxEntry(Table):
    """Work that calls the outside world. The row stays for a while, so that asking twice does it once."""

    __tablename__ = "errands"  # As released.
    __table_args__ = (
        UniqueConstraint("kind", "subject"),
        partial_index("ix_errands_open", "kind", where="done < wanted"),
    )

    kind: Mapped[str]
    subject: Mapped[str]
    after_id: Mapped[int | None] = belongs_to("runs")
    """It waits for the end of this run."""
    wanted: Mapped[int]
    done: Mapped[int] = mapped_column(default=0)
    """How often it was asked for, and what that count was when the last successful attempt began."""
    failures: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[float]
    """Not before this: a server is at it, or it has just failed."""


class Clock(Table):
    """How far a schedule has been followed."""

    __tablename__ = "clocks"

    schedule: Mapped[str] = mapped_column(unique=True)
    reached: Mapped[float]


class Head(Table):
    """A commit at the tip of a pull request. The newest row of a pull request is its present tip."""

    __tablename__ = "heads"

    pr: Mapped[int] = mapped_column(index=True)
    commit: Mapped[str] = mapped_column(index=True)
    updated_at: Mapped[float]
    """On GitHub's clock."""
    is_open: Mapped[bool]
    hold: Mapped[str | None]
    """Why it has no run."""
    run_id: Mapped[int | None] = belongs_to("runs")

    run: Mapped[Run | None] = relationship()
