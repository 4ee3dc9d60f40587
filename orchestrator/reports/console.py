"""The summary that ends a run: failures first, and the verdict last, where the eye lands."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from textwrap import indent

from rich.console import Console
from rich.text import Text

from jobs.outcomes import Verdict
from orchestrator.messages.runs import BuildState, RunReport, Status
from orchestrator.reports import commands, layout, wording
from orchestrator.reports.findings import Cluster, Findings
from orchestrator.reports.wording import one_line, plain

_MOST_CLUSTERS = 20
_MOST_LINES = 10
_COLOURS = {Status.PASSED: "green", Status.FAILED: "red"}


def print_summary(report: RunReport, findings: Findings, out: Path, console: Console | None = None) -> None:
    """`out` is the folder that the results were written to."""
    colour = _COLOURS.get(report.status, "yellow")
    lines = [
        *(line for verdict in wording.HEADINGS for line in _failures(report, findings, verdict, out)),
        *_errors(report, out),
        *(line for section in report.sections for line in _listed(section.title, section.lines, most=100)),
        *_listed("Affected tests", wording.affected(report), most=100),
        *_listed("Notices", wording.notices(report)),
        *_listed("Skipped", findings.skip_lines()),
        *_plan(report),
        *_listed("Shaders that no device can run", wording.unrunnable(report.shaders)),
        *_listed("Shaders that no test ran", wording.unused_shaders(report)),
        *_listed("Builds", _builds(report, out), most=100),
        Text(),
        Text(f"Pushed {wording.size(report.bytes_pushed)}; {wording.timings(report)}"),
        Text(plain(f"Results in {out}")),
        *map(Text, filter(None, [wording.gpu_use(report.plan)])),
        *(Text(f"Notice: {one_line(text)}", "bold yellow") for text in wording.qualifications(report)),
        Text(f"{report.status.upper()}: {wording.totals(report)}", f"bold {colour}"),
    ]
    # Wrapping is left to the terminal, so that a command can be copied whole.
    (console or Console()).print(Text("\n").join(lines), soft_wrap=True)


def _heading(title: str, colour: str = "") -> Text:
    return Text(f"\n{one_line(title)}", f"bold {colour}")


def _quoted(message: str) -> Text:
    """The bar keeps a test's line from being read as a command to the CI system."""
    return Text(indent(wording.excerpt(message), "    | ", lambda _: True))


def _failures(report: RunReport, findings: Findings, verdict: Verdict, out: Path) -> Iterator[Text]:
    if not (total := report.counts.get(verdict)):
        return
    colour = "yellow" if verdict in wording.EXCUSED else "red"
    yield _heading(f"{wording.HEADINGS[verdict]} ({total:,})", colour)
    clusters = findings.clusters(verdict)[:_MOST_CLUSTERS]
    for cluster in clusters:
        yield from _cluster(report, cluster, out)
    if (rest := total - sum(cluster.count for cluster in clusters)) > 0:
        yield Text(f"\n  and {rest:,} more, with other causes")


def _cluster(report: RunReport, cluster: Cluster, out: Path) -> Iterator[Text]:
    first = cluster.first
    name = one_line(f"{first.suite}: {first.test}")
    yield Text.assemble("\n  ", (name, "bold"), f" {one_line(wording.happened(first))}")
    if first.message.strip():
        yield _quoted(first.message)
    if first.note:
        yield Text(f"    {one_line(first.note)}")
    if (attempt := layout.telling_attempt(first)) and attempt.log and attempt.log_range:
        yield Text(plain(f"    log: {out / attempt.log}"), "dim")
    if command := commands.rerun_command(report, first):
        yield Text(plain(f"    rerun: {command}"), "cyan")
    if command := commands.diverge_command(report, first):
        yield Text(plain(f"    it passes on {first.passes_on}; find the shader at fault: {command}"), "cyan")
    if cluster.count > 1:
        yield Text(f"    {cluster.count - 1:,} more with the same cause:")
        for other in cluster.examples[1:]:
            yield Text(f"      {one_line(f'{other.suite}: {other.test} on {other.device}')}")
        if cluster.count > len(cluster.examples):
            yield Text("      ...")


def _errors(report: RunReport, out: Path) -> Iterator[Text]:
    if errors := layout.errors_with_logs(report):
        yield _heading("Errors outside tests", "red")
    for message, log in errors:
        first, _, rest = message.partition("\n")
        yield Text(f"  - {one_line(first, 2000)}")
        if rest.strip():
            yield _quoted(rest)
        if log:
            yield Text(plain(f"    log: {out / log}"), "dim")


def _listed(title: str, lines: Iterable[str], most: int = _MOST_LINES) -> Iterator[Text]:
    if every := list(lines):
        yield _heading(title)
    yield from (Text(f"  {one_line(line)}") for line in every[:most])
    if every[most:]:
        yield Text(f"  and {len(every) - most:,} more")


def _builds(report: RunReport, out: Path) -> Iterator[str]:
    for build in report.builds:
        if build.state is BuildState.FAILED and build.log_range:
            yield f"{build.name}: failed; log: {out / layout.build_log(build)}"
        else:
            yield wording.build_line(build)


def _plan(report: RunReport) -> Iterator[Text]:
    rows = []
    for tally in report.plan:
        where = map(one_line, (wording.suite_title(tally), tally.gpu, wording.driver(tally)))
        rows.append([*where, wording.counted(tally.counts), wording.on_gpu(tally)])
    if rows:
        yield _heading("Test plan")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from (Text(f"  {'  '.join(map(str.ljust, row, widths))}".rstrip()) for row in rows)
