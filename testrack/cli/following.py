"""Seeing a run through to its results folder."""

import secrets
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from rich.console import Console

from testrack.cli.invoking import as_text
from testrack.cli.options import say
from testrack.client import Client
from testrack.core.errors import TestrackError
from testrack.core.outcomes import Verdict
from testrack.messages.runs import Blame, RunReport, Status
from testrack.messages.submission import Submission
from testrack.reports.console import print_summary
from testrack.reports.findings import Findings
from testrack.reports.folder import write_folder
from testrack.reports.progress import Progress
from testrack.reports.wording import excerpt, one_line

_REFRESH_S = 0.5
_VERBOSE_REFRESH_S = 0.1


def submit(client: Client, submission: Submission) -> int:
    client.runs(limit=1)  # A wrong address fails here, at once; later outages are waited out.
    for bundle in submission.bundles:
        client.blobs.publish_bundle(bundle)
    once = submission.model_copy(update={"key": submission.key or secrets.token_hex(16)})
    return client.connection.persist(partial(client.submit, once)).id


def submit_and_follow(
    client: Client, submission: Submission, out: Path, is_outdated: Callable[[], bool] = bool
) -> RunReport:
    """An interrupt cancels the run, and keeps what it has found so far. An outdated run is only cancelled."""
    run_id = submit(client, submission)
    print(f"run {run_id} of {submission.job.name}")
    try:
        report = follow(client, run_id, verbose=submission.verbose, until=is_outdated)
    except KeyboardInterrupt:
        with suppress(TestrackError):
            client.cancel(run_id)
            collect(client, client.report(run_id), out)
        raise
    if report.status.is_final:
        collect(client, report, out)
    else:
        client.cancel(run_id)
    return report


def follow(
    client: Client,
    run_id: int,
    console: Console | None = None,
    *,
    verbose: bool = False,
    until: Callable[[], bool] = bool,
) -> RunReport:
    last_id = failures_seen = shown_bytes = 0
    with Progress(console) as progress:
        while True:
            report = client.report(run_id, _VERBOSE_REFRESH_S if verbose else _REFRESH_S)
            while verbose and (output := client.output(run_id, shown_bytes)):
                shown_bytes += len(output)
                progress.show(output.decode(errors="replace"))
            if report.status.is_final or until():
                return report
            failures = sum(report.counts.get(verdict, 0) for verdict in Verdict)
            news = []
            if failures != failures_seen:
                news = list(client.results(run_id, failing=True, after=last_id))
                last_id, failures_seen = max((each.id for each in news), default=last_id), failures
            progress.update(report, news)


def list_tests(client: Client, submission: Submission) -> int:
    """Print a line for each, and give the exit status."""
    run_id = submit(client, submission)
    try:
        report = follow(client, run_id, Console(stderr=True))
    except KeyboardInterrupt:
        with suppress(TestrackError):
            client.cancel(run_id)
        raise
    for suite, tests in report.listing.items():
        print("".join(f"{suite}: {one_line(test, 10_000)}\n" for test in tests), end="")
    if not (report.errors or any(report.listing.values())):
        say("No test is listed, or none matches --test.")
        return Status.FAILED.exit_status
    return report_errors(report)


def report_errors(report: RunReport) -> int:
    """For a run that leaves no results folder. Gives the exit status."""
    errors = [problem for problem in report.problems if problem.blame.is_error]
    for error in errors:
        say(excerpt(error.message))
    is_farms_fault = all(error.blame is Blame.FARM for error in errors)
    return (Status.ERROR if is_farms_fault else Status.FAILED).exit_status if errors else 0


def collect(client: Client, report: RunReport, out: Path) -> None:
    print_summary(_kept_in(out, report), save(client, report, out), out)


def save(client: Client, report: RunReport, out: Path) -> Findings:
    with tempfile.NamedTemporaryFile(prefix="testrack-log-") as file:
        client.save_log(report.id, Path(file.name))
        results, link = client.results(report.id), client.page(report.id)
        return write_folder(out, _kept_in(out, report), results, Path(file.name), client.blob, link)


def _kept_in(out: Path, report: RunReport) -> RunReport:
    """Its commands must spare this folder, which `runs show` can make another than the run's own."""
    invocation = report.invocation.model_copy(update={"out": as_text(out)})
    return report.model_copy(update={"invocation": invocation})
