"""Workers' protocols, runs' waits and GPU use; what a run was, as columns; and sections with rows."""

import json
import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_TOPICS = {
    "Schedule .*": "night",
    "Failing since the last run": "new_failures",
    "Fixed": "fixed",
    "Lost coverage": "lost_coverage",
    "Driver and OS updates": "updates",
    "Expected devices that ran nothing": "idle_devices",
    r"Bisection of .* \(run (?P<run>\d+)\)": "bisection",
}
_NEW = ("kind", "stage", "commit", "is_dirty", "is_whole", "rerun_of")


def upgrade() -> None:
    op.add_column("workers", sa.Column("protocol", _INT, nullable=False, server_default="1"))
    op.add_column("workers", sa.Column("instance", sa.Text(), nullable=True))
    op.add_column("leases", sa.Column("activity", sa.Text(), nullable=True))
    op.add_column("leases", sa.Column("label", sa.Text(), nullable=True))
    op.add_column("leases", sa.Column("since", sa.Double(), nullable=True))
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
    _describe_runs()


def _describe_runs() -> None:
    op.add_column("runs", sa.Column("kind", sa.String(32), nullable=False, server_default="job"))
    op.add_column("runs", sa.Column("stage", sa.Text(), nullable=True))
    op.add_column("runs", sa.Column("commit", sa.Text(), nullable=True))
    op.add_column("runs", sa.Column("is_dirty", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("runs", sa.Column("is_experiment", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("runs", sa.Column("is_whole", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("runs", sa.Column("rerun_of", _INT, nullable=True))
    op.add_column("runs", sa.Column("changes", sa.Text(), nullable=True))
    db = op.get_bind()
    runs = sa.table("runs", *map(sa.column, ("id", "sections", *_NEW)))
    latest: dict[tuple[str, str], int] = {}
    for run_id in db.scalars(sa.text("SELECT id FROM runs ORDER BY id")).all():
        run = db.execute(sa.text("SELECT * FROM runs WHERE id = :id"), {"id": run_id}).one()
        groups = db.execute(sa.text("SELECT * FROM suite_groups WHERE run_id = :id"), {"id": run_id}).all()
        asked, tree = json.loads(run.submission), json.loads(run.snapshot or "{}")
        values = {
            "kind": _kind(run, asked),
            "stage": run.purpose and run.purpose.partition(":")[0],
            "commit": tree.get("commit"),
            "is_dirty": tree.get("dirty", False),
            "is_whole": run.finished_at is not None and _is_whole(asked, groups),
            "sections": json.dumps([_typed(section) for section in json.loads(run.sections)]),
        }
        if tree and not run.parent_id:
            # Only a rerun names places, and it takes the files of the run that it repeats.
            if any(pick.get("place") for pick in asked["picks"]):
                values["rerun_of"] = latest.get((run.job, tree["bundle"]))
            latest[run.job, tree["bundle"]] = run_id
        db.execute(runs.update().where(runs.c.id == run_id).values(values))


def _kind(run: Any, asked: dict[str, Any]) -> str:
    inquiry = (asked.get("inquiry") or {}).get("kind", "base")
    if inquiry != "base":
        return str(inquiry)
    kinds = {"step": run.parent_id, "listing": asked.get("list_only"), "nightly": run.schedule}
    return next((kind for kind, holds in kinds.items() if holds), "pull_request" if run.pr else "job")


def _is_whole(asked: dict[str, Any], groups: Any) -> bool:
    def is_complete(group: Any) -> bool:
        left_out = (json.loads(group.plan).get("precedent") or {}).get("left_out")
        not_run = any(counts.get("infra") for counts in json.loads(group.counts).values())
        return group.listed is not None and not (left_out or not_run)

    is_narrowed = asked["picks"] or asked.get("device") or asked.get("list_only")
    has_every_suite = {group.suite for group in groups} == set(asked["job"]["suites"])
    return not is_narrowed and has_every_suite and all(map(is_complete, groups))


def _typed(section: dict[str, Any]) -> dict[str, Any]:
    lines = list(section["lines"])
    for title, topic in _TOPICS.items():
        if named := re.fullmatch(title, section["title"], re.DOTALL):
            section |= {"topic": topic} | {key: int(value) for key, value in named.groupdict().items()}
            if lines and (rest := re.fullmatch(r"and ([\d,]+) more", lines[-1])):
                section["more"] = int(rest[1].replace(",", ""))
                lines.pop()
    return section | {"rows": [[{"text": line}] for line in lines]}
