"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "clocks",
        sa.Column("id", _INT, nullable=False),
        sa.Column("schedule", sa.Text(), nullable=False),
        sa.Column("reached", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_clocks")),
        sa.UniqueConstraint("schedule", name=op.f("uq_clocks_schedule")),
    )
    op.create_table(
        "kinds",
        sa.Column("id", _INT, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("facts", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_kinds")),
        sa.UniqueConstraint("digest", name=op.f("uq_kinds_digest")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "results",
        sa.Column("id", _INT, nullable=False),
        sa.Column("run_id", _INT, nullable=False),
        sa.Column("group_id", _INT, nullable=False),
        sa.Column("test", sa.Text(), nullable=False),
        sa.Column("case_of", sa.Text(), nullable=True),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("kind_id", _INT, nullable=False),
        sa.Column("outcome", sa.String(32), nullable=False),
        sa.Column("verdict", sa.String(32), nullable=True),
        sa.Column("signature", sa.Text(), nullable=True),
        sa.Column("duration_s", sa.Double(), nullable=False),
        sa.Column("judgement", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_results")),
        sa.UniqueConstraint("group_id", "test", name=op.f("uq_results_group_id_test")),
    )
    op.create_index(
        "ix_results_causes",
        "results",
        ["run_id", "verdict", "signature", "id"],
        unique=False,
        sqlite_where=sa.text("verdict IS NOT NULL"),
        postgresql_where=sa.text("verdict IS NOT NULL"),
    )
    op.create_index(
        "ix_results_failing",
        "results",
        ["run_id", "id"],
        unique=False,
        sqlite_where=sa.text("verdict IS NOT NULL"),
        postgresql_where=sa.text("verdict IS NOT NULL"),
    )
    op.create_index(op.f("ix_results_run_id_id"), "results", ["run_id", "id"], unique=False)
    op.create_index(op.f("ix_results_test_id"), "results", ["test", "id"], unique=False)
    op.create_table(
        "runs",
        sa.Column("id", _INT, nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=True),
        sa.Column("parent_id", _INT, nullable=True),
        sa.Column("purpose", sa.Text(), nullable=True),
        sa.Column("submission", sa.Text(), nullable=False),
        sa.Column("job", sa.Text(), nullable=False),
        sa.Column("branch", sa.Text(), nullable=True),
        sa.Column("pr", _INT, nullable=True),
        sa.Column("schedule", sa.Text(), nullable=True),
        sa.Column("priority", _INT, nullable=False),
        sa.Column("status", sa.String(32), nullable=False),
        sa.Column("waiting", sa.Text(), nullable=True),
        sa.Column("snapshot", sa.Text(), nullable=True),
        sa.Column("history", sa.Text(), nullable=False),
        sa.Column("unplanned", sa.Text(), nullable=False),
        sa.Column("problems", sa.Text(), nullable=False),
        sa.Column("sections", sa.Text(), nullable=False),
        sa.Column("answer", sa.Text(), nullable=True),
        sa.Column("coverage", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=True),
        sa.Column("served_at", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["parent_id"], ["runs.id"], name=op.f("fk_runs_parent_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_runs")),
        sa.UniqueConstraint("key", name=op.f("uq_runs_key")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_runs_job"), "runs", ["job"], unique=False)
    op.create_index(
        "ix_runs_open",
        "runs",
        ["scope"],
        unique=False,
        sqlite_where=sa.text("finished_at IS NULL"),
        postgresql_where=sa.text("finished_at IS NULL"),
    )
    op.create_index(op.f("ix_runs_parent_id"), "runs", ["parent_id"], unique=False)
    op.create_index(op.f("ix_runs_schedule"), "runs", ["schedule"], unique=False)
    op.create_table(
        "tokens",
        sa.Column("id", _INT, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tokens")),
        sa.UniqueConstraint("name", name=op.f("uq_tokens_name")),
        sa.UniqueConstraint("sha256", name=op.f("uq_tokens_sha256")),
    )
    op.create_table(
        "workers",
        sa.Column("id", _INT, nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("slots", _INT, nullable=False),
        sa.Column("online", sa.Boolean(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_workers")),
        sa.UniqueConstraint("scope", "role", "name", name=op.f("uq_workers_scope_role_name")),
    )
    op.create_table(
        "builds",
        sa.Column("id", _INT, nullable=False),
        sa.Column("run_id", _INT, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("work", sa.Text(), nullable=False),
        sa.Column("state", sa.String(32), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("log_range", sa.Text(), nullable=True),
        sa.Column("key", sa.Text(), nullable=True),
        sa.Column("bundle", sa.Text(), nullable=True),
        sa.Column("declined", sa.Text(), nullable=False),
        sa.Column("losses", _INT, nullable=False),
        sa.Column("queued_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name=op.f("fk_builds_run_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_builds")),
    )
    op.create_index(op.f("ix_builds_key"), "builds", ["key"], unique=False)
    op.create_index(op.f("ix_builds_run_id"), "builds", ["run_id"], unique=False)
    op.create_index(op.f("ix_builds_state"), "builds", ["state"], unique=False)
    op.create_table(
        "devices",
        sa.Column("id", _INT, nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("worker_id", _INT, nullable=False),
        sa.Column("kind_id", _INT, nullable=True),
        sa.Column("state", sa.String(32), nullable=False),
        sa.Column("health", sa.Text(), nullable=False),
        sa.Column("drained", sa.Text(), nullable=True),
        sa.Column("slots", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["kind_id"], ["kinds.id"], name=op.f("fk_devices_kind_id")),
        sa.ForeignKeyConstraint(
            ["worker_id"], ["workers.id"], name=op.f("fk_devices_worker_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_devices")),
        sa.UniqueConstraint("scope", "name", name=op.f("uq_devices_scope_name")),
    )
    op.create_index(op.f("ix_devices_worker_id"), "devices", ["worker_id"], unique=False)
    op.create_table(
        "errands",
        sa.Column("id", _INT, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("after_id", _INT, nullable=True),
        sa.Column("wanted", _INT, nullable=False),
        sa.Column("done", _INT, nullable=False),
        sa.Column("failures", _INT, nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["after_id"], ["runs.id"], name=op.f("fk_errands_after_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_errands")),
        sa.UniqueConstraint("kind", "subject", name=op.f("uq_errands_kind_subject")),
    )
    op.create_index(op.f("ix_errands_after_id"), "errands", ["after_id"], unique=False)
    op.create_index(
        "ix_errands_open",
        "errands",
        ["kind"],
        unique=False,
        sqlite_where=sa.text("done < wanted"),
        postgresql_where=sa.text("done < wanted"),
    )
    op.create_table(
        "heads",
        sa.Column("id", _INT, nullable=False),
        sa.Column("pr", _INT, nullable=False),
        sa.Column("commit", sa.Text(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.Column("is_open", sa.Boolean(), nullable=False),
        sa.Column("hold", sa.Text(), nullable=True),
        sa.Column("run_id", _INT, nullable=True),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name=op.f("fk_heads_run_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_heads")),
    )
    op.create_index(op.f("ix_heads_commit"), "heads", ["commit"], unique=False)
    op.create_index(op.f("ix_heads_pr"), "heads", ["pr"], unique=False)
    op.create_index(op.f("ix_heads_run_id"), "heads", ["run_id"], unique=False)
    op.create_table(
        "spans",
        sa.Column("id", _INT, nullable=False),
        sa.Column("run_id", _INT, nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("activity", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("started", sa.Double(), nullable=False),
        sa.Column("ended", sa.Double(), nullable=False),
        sa.Column("bytes_pushed", _INT, nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name=op.f("fk_spans_run_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_spans")),
    )
    op.create_index(op.f("ix_spans_run_id"), "spans", ["run_id"], unique=False)
    op.create_table(
        "suite_groups",
        sa.Column("id", _INT, nullable=False),
        sa.Column("run_id", _INT, nullable=False),
        sa.Column("suite", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("plan", sa.Text(), nullable=False),
        sa.Column("pin", sa.Text(), nullable=True),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("kind_id", _INT, nullable=False),
        sa.Column("listed", _INT, nullable=True),
        sa.Column("excused", _INT, nullable=False),
        sa.Column("startup_s", sa.Double(), nullable=False),
        sa.Column("reruns_left", _INT, nullable=False),
        sa.Column("counts", sa.Text(), nullable=False),
        sa.Column("closed", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["kind_id"], ["kinds.id"], name=op.f("fk_suite_groups_kind_id")),
        sa.ForeignKeyConstraint(
            ["run_id"], ["runs.id"], name=op.f("fk_suite_groups_run_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_suite_groups")),
    )
    op.create_index(op.f("ix_suite_groups_run_id"), "suite_groups", ["run_id"], unique=False)
    op.create_index(op.f("ix_suite_groups_suite"), "suite_groups", ["suite"], unique=False)
    op.create_table(
        "leases",
        sa.Column("id", _INT, nullable=False),
        sa.Column("run_id", _INT, nullable=False),
        sa.Column("worker_id", _INT, nullable=False),
        sa.Column("device_id", _INT, nullable=True),
        sa.Column("build_id", _INT, nullable=True),
        sa.Column("priority", _INT, nullable=False),
        sa.Column("holder", sa.Text(), nullable=True),
        sa.Column("received", _INT, nullable=False),
        sa.Column("yielding", sa.Boolean(), nullable=False),
        sa.Column("published_at", sa.Double(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["build_id"], ["builds.id"], name=op.f("fk_leases_build_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["device_id"], ["devices.id"], name=op.f("fk_leases_device_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name=op.f("fk_leases_run_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["worker_id"], ["workers.id"], name=op.f("fk_leases_worker_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_leases")),
        sa.UniqueConstraint("build_id", name=op.f("uq_leases_build_id")),
        sa.UniqueConstraint("device_id", name=op.f("uq_leases_device_id")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_leases_run_id"), "leases", ["run_id"], unique=False)
    op.create_index(op.f("ix_leases_worker_id"), "leases", ["worker_id"], unique=False)
    op.create_table(
        "queues",
        sa.Column("id", _INT, nullable=False),
        sa.Column("run_id", _INT, nullable=False),
        sa.Column("group_id", _INT, nullable=False),
        sa.Column("requirement", sa.Text(), nullable=False),
        sa.Column("breadth", _INT, nullable=False),
        sa.Column("held", sa.Boolean(), nullable=False),
        sa.Column("starved_at", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["group_id"], ["suite_groups.id"], name=op.f("fk_queues_group_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name=op.f("fk_queues_run_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_queues")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_queues_group_id"), "queues", ["group_id"], unique=False)
    op.create_index(op.f("ix_queues_run_id"), "queues", ["run_id"], unique=False)
    op.create_table(
        "batches",
        sa.Column("id", _INT, nullable=False),
        sa.Column("run_id", _INT, nullable=False),
        sa.Column("queue_id", _INT, nullable=False),
        sa.Column("lease_id", _INT, nullable=True),
        sa.Column("breadth", _INT, nullable=False),
        sa.Column("rank", sa.Double(), nullable=False),
        sa.Column("tests", sa.Text(), nullable=True),
        sa.Column("repeat", _INT, nullable=False),
        sa.Column("executed", _INT, nullable=False),
        sa.Column("losses", _INT, nullable=False),
        sa.ForeignKeyConstraint(
            ["queue_id"], ["queues.id"], name=op.f("fk_batches_queue_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_batches")),
    )
    op.create_index(op.f("ix_batches_lease_id"), "batches", ["lease_id"], unique=False)
    op.create_index(op.f("ix_batches_queue_id"), "batches", ["queue_id"], unique=False)
    op.create_index(
        "ix_batches_waiting",
        "batches",
        ["run_id", "breadth", "rank"],
        unique=False,
        sqlite_where=sa.text("lease_id IS NULL"),
        postgresql_where=sa.text("lease_id IS NULL"),
    )
