"""A run's page. The dashboard serves it, and report.html is the same page as one file."""

import base64
import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import platformdirs
from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from jinja2.bccache import Bucket

from testrack.core.outcomes import Verdict
from testrack.messages.results import LogRange
from testrack.messages.runs import RunReport
from testrack.reports import commands, divergence, layout, wording
from testrack.reports.findings import Findings
from testrack.reports.grid import ROWS_PER_PAGE, Grid, columns
from testrack.reports.outline import outline

ASSETS = Path(__file__).parent / "assets"
_MOST_ROUTINE_ROWS = 500


class _Compiled(FileSystemBytecodeCache):
    """Compiling the templates takes longer than a test. A cache that cannot be used costs only that."""

    def get_source_checksum(self, source: str) -> str:
        # Escaping and the other options are compiled in, and this file sets them.
        return super().get_source_checksum(f"{jinja2.__version__}{Path(__file__).read_bytes()!r}{source}")

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(Exception):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            Path(self.directory).mkdir(mode=0o700, parents=True, exist_ok=True)
            super().dump_bytecode(bucket)


@cache
def templates(*more: Path) -> Environment:
    environment = Environment(
        loader=FileSystemLoader([*more, Path(__file__).parent / "templates"]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        bytecode_cache=_Compiled(str(platformdirs.user_cache_path("testrack") / "templates")),
    )
    environment.globals.update(commands=commands, wording=wording, layout=layout, divergence=divergence)
    return environment


def run_context(
    report: RunReport, findings: Findings, read_log: Callable[[LogRange], bytes]
) -> dict[str, Any]:
    return {
        "report": report,
        "outline": outline(report, findings, _MOST_ROUTINE_ROWS),
        "columns": columns(report.plan),
        "log_text": lambda where, limit: wording.excerpt(read_log(where).decode(errors="replace"), limit),
        "show": "failing" if any(map(findings.clusters, Verdict)) else "all",
    }


def standalone(
    report: RunReport, findings: Findings, grid: Grid, read_log: Callable[[LogRange], bytes]
) -> Iterator[str]:
    style, script = ((ASSETS / name).read_text(encoding="utf-8") for name in ("style.css", "page.js"))
    policy = f"default-src 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(script)}"
    page = templates().get_template("report.html")
    return page.generate(
        run_context(report, findings, read_log),
        served=False,
        rows=sorted(grid.rows.items()),
        shader_users=findings.shader_users,
        rows_per_page=ROWS_PER_PAGE,
        style=style,
        script=script,
        policy=policy,
    )


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
