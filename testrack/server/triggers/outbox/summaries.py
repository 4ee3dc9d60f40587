"""A run's report, as it is sent to other services."""

from testrack.reports import markdown
from testrack.reports.findings import Findings
from testrack.server.store import results, runs
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Run


def page(farm_url: str, run_id: int) -> str:
    return f"{farm_url.rstrip('/')}/runs/{run_id}"


def summary(db: Transaction, run: Run, farm_url: str, limit_chars: int = markdown.COMMENT_LIMIT_CHARS) -> str:
    findings = Findings(results.every(db, run))
    link = page(farm_url, run.id)
    return markdown.render(runs.report(db, run), findings, limit_chars=limit_chars, link=link)
