"""A run's page. The dashboard serves it, and report.html is the same page as one file."""

import base64
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from jobs.outcomes import Verdict
from orchestrator.messages.results import LogRange
from orchestrator.messages.runs import RunReport
from orchestrator.reports import divergence, layout, wording
from orchestrator.reports.findings import Cluster, Findings
from orchestrator.reports.grid import ROWS_PER_PAGE, Grid, columns

ASSETS = Path(__file__).parent / "assets"


@cache
def templates(*more: Path) -> Environment:
    environment = Environment(
        loader=FileSystemLoader([*more, Path(__file__).parent / "templates"]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(wording=wording, layout=layout, divergence=divergence)
    return environment


def run_context(
    report: RunReport, clusters: Mapping[Verdict, Sequence[Cluster]], read_log: Callable[[LogRange], bytes]
) -> dict[str, Any]:
    return {
        "report": report,
        "clusters": clusters,
        "columns": columns(report.plan),
        "log_text": lambda where, limit: wording.excerpt(read_log(where).decode(errors="replace"), limit),
        "show": "failing" if any(clusters.values()) else "all",
    }


def standalone(
    report: RunReport, findings: Findings, grid: Grid, read_log: Callable[[LogRange], bytes]
) -> Iterator[str]:
    style, script = ((ASSETS / name).read_text(encoding="utf-8") for name in ("style.css", "page.js"))
    policy = f"default-src 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(script)}"
    clusters = {verdict: findings.clusters(verdict) for verdict in Verdict}
    page = templates().get_template("report.html")
    return page.generate(
        run_context(report, clusters, read_log),
        served=False,
        rows=sorted(grid.rows.items()),
        shader_users=findings.shader_users,
        skips=findings.skip_lines(),
        rows_per_page=ROWS_PER_PAGE,
        style=style,
        script=script,
        policy=policy,
    )


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
