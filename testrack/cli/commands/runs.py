"""`testrack runs`: the runs of a farm, or of this machine."""

import json
from pathlib import Path
from typing import Annotated, NoReturn

from typer import Argument, Exit, Option, Typer

from testrack.cli import following
from testrack.cli.connecting import for_reading, remote
from testrack.cli.options import AsJson, FarmUrl, RunsFrom
from testrack.client import Client
from testrack.messages.runs import LARGEST_ID, RunKind, RunReport, RunSummary, Status
from testrack.reports import wording
from testrack.reports.console import print_summary
from testrack.reports.findings import Findings
from testrack.reports.folder import check_folder
from testrack.reports.wording import one_line

_MOST_READ = 20_000
_WAIT_S = 5

app = Typer(help="List and show runs; on a farm, also follow, cancel and rerun them.", no_args_is_help=True)
_Id = Annotated[int, Argument(metavar="RUN", min=1, max=LARGEST_ID, help="The run's number.")]
_Out = Annotated[Path | None, Option(metavar="DIR", help="Also write the results folder.")]


@app.command("list")
def list_runs(
    server: RunsFrom = None,
    job: str | None = None,
    branch: str | None = None,
    pr: Annotated[int | None, Option(min=1)] = None,
    status: Annotated[Status | None, Option(case_sensitive=False)] = None,
    before: Annotated[int | None, Option(metavar="RUN", min=1, help="Only older runs than this.")] = None,
    limit: Annotated[int, Option(min=1, max=500)] = 20,
    as_json: AsJson = False,
) -> None:
    """Show runs, newest first."""
    with for_reading(server) as client:
        page = client.runs(job=job, branch=branch, pr=pr, status=status, before=before, limit=limit)
    if as_json:
        print(page.model_dump_json(indent=2))
        return
    print("\n".join(map(_headline, page.runs)) or "There is no such run.")
    if page.next:
        print(f"For older runs, add --before {page.next}")


@app.command()
def show(run: _Id, server: RunsFrom = None, out: _Out = None, as_json: AsJson = False) -> None:
    """Show a run as it stands. The exit status is the run's, or 3 if it has not ended."""
    with for_reading(server) as client:
        _present(client, client.report(run), out, as_json=as_json)


@app.command()
def follow(run: _Id, server: FarmUrl, out: _Out = None, as_json: AsJson = False) -> None:
    """Wait for a run's end, and exit with its status. An interrupt leaves the run going."""
    if out:
        check_folder(out)
    with remote(server) as client:
        report = client.report(run)
        while not report.status.is_final:
            report = client.report(run, _WAIT_S) if as_json else following.follow(client, run)
        _present(client, report, out, as_json=as_json)


@app.command()
def cancel(run: _Id, server: FarmUrl, as_json: AsJson = False) -> None:
    """Stop a run. Its finished results are kept."""
    with remote(server) as client:
        _print(client.cancel(run), as_json=as_json)


@app.command()
def rerun(run: _Id, server: FarmUrl, as_json: AsJson = False) -> None:
    """Start a new run of what failed or did not run, from the same source."""
    with remote(server) as client:
        _print(client.rerun(run), as_json=as_json)


def _present(client: Client, report: RunReport, out: Path | None, *, as_json: bool) -> NoReturn:
    if as_json:
        if out:
            following.save(client, report, out)
        results = [result.model_dump(mode="json") for result in client.results(report.id)]
        print(json.dumps(report.model_dump(mode="json") | {"results": results}, indent=2))
    elif out:
        following.collect(client, report, out)
    else:
        _print_findings(client, report)
    raise Exit(report.status.exit_status)


def _print_findings(client: Client, report: RunReport) -> None:
    print(_headline(report))
    is_large = sum(report.counts.values()) > _MOST_READ
    if is_large:
        print("For the metrics and the skipped tests of so large a run, add --out.")
    print_summary(report, Findings(client.results(report.id, failing=is_large)), None)


def _print(run: RunSummary, *, as_json: bool) -> None:
    print(run.model_dump_json(indent=2) if as_json else _headline(run))


def _headline(run: RunSummary) -> str:
    kind = "" if run.kind is RunKind.JOB else run.kind.replace("_", " ")
    rerun = f"rerun of {run.rerun_of}" if run.rerun_of else ""
    details = (run.job, wording.source(run), wording.counted(run.counts), kind, rerun, run.waiting)
    text = one_line("; ".join(filter(None, details)))
    return f"{run.id:<6} {run.status:9} {wording.moment(run.created_at)}  {text}"
