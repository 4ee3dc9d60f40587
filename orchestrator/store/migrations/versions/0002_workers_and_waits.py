"""A worker's process and protocol, when a run's waits began and the farm last ran, and GPU use."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("workers", sa.Column("protocol", _INT, nullable=False, server_default="1"))
    op.add_column("workers", sa.Column("instance", sa.Text(), nullable=True))
    op.add_column("runs", sa.Column("starved_at", sa.Double(), nullable=True))
    op.add_column("runs", sa.Column("unclaimed_at", sa.Double(), nullable=True))
    op.add_column("runs", sa.Column("unused_shaders", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("suite_groups", sa.Column("gpu_totals", sa.Text(), nullable=False, server_default="{}"))
    op.create_table(
        "pulses",
        sa.Column("id", _INT, nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pulses")),
        sa.UniqueConstraint("scope", name=op.f("uq_pulses_scope")),
    )
    op.execute("INSERT INTO pulses (scope, at) SELECT scope, max(seen_at) FROM workers GROUP BY scope")
