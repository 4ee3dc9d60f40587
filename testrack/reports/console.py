"""The summary that ends a run: failures first, and the verdict last, where the eye lands."""

from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from pathlib import Path
from textwrap import indent

from rich.console import Console
from rich.text import Text

from testrack.messages.runs import RunReport, Status
from testrack.messages.sections import Phrase, Section
from testrack.reports import commands, layout, wording
from testrack.reports.findings import Cluster, Findings
from testrack.reports.outline import Errors, Failures, Log, Part, outline
from testrack.reports.wording import one_line, plain

_MOST_ROUTINE_ROWS = 20
_MOST_ROWS = 100
_WIDEST_COLUMN = 60
_COLOURS: dict[str | None, str] = {Status.PASSED: "green", Status.FAILED: "red", "new": "red"}


def print_summary(
    report: RunReport, findings: Findings, out: Path | None, console: Console | None = None
) -> None:
    """`out` is the folder that the results were written to."""
    parts = chain(*outline(report, findings, _MOST_ROUTINE_ROWS))
    lines = [
        *(line for part in parts for line in _part(report, part, out)),
        Text(),
        *(Text(text, "cyan") for text in [commands.scope_of_failures(report)] if text),
        Text(f"Pushed {wording.size(report.bytes_pushed)}; {wording.timings(report)}"),
        *map(Text, filter(None, [plain(f"Results in {out}") if out else "", wording.gpu_use(report.plan)])),
        *(Text(f"Notice: {one_line(text)}", "bold yellow") for text in wording.qualifications(report)),
        _verdict(report.status, f"{report.status.upper()}: {wording.totals(report)}"),
    ]
    _print(lines, console)


def print_sections(sections: Iterable[Section], status: Status, verdict: str) -> None:
    lines = [line for section in sections for line in _section(section)]
    _print([*lines, Text(), _verdict(status, verdict)], None)


def _print(lines: Iterable[Text], console: Console | None) -> None:
    # Wrapping is left to the terminal, so that a command can be copied whole.
    (console or Console()).print(Text("\n").join(lines), soft_wrap=True)


def _verdict(status: Status, text: str) -> Text:
    return Text(text, f"bold {_COLOURS.get(status, 'yellow')}")


def _part(report: RunReport, part: Part, out: Path | None) -> Iterator[Text]:
    match part:
        case Failures():
            colour = "yellow" if part.verdict in wording.EXCUSED else "red"
            yield _heading(f"{part.title} ({part.total:,})", colour)
            for cluster in part.clusters:
                yield from _cluster(report, cluster, out)
            if part.more:
                yield Text(f"\n  and {part.more:,} more, with other causes")
        case Errors():
            yield _heading(part.title, "red")
            for message, log in part.errors:
                yield from _error(message, out / log.path if out and log else None)
        case Section():
            yield from _section(part.first(_MOST_ROWS), out)


def _heading(title: str, colour: str = "") -> Text:
    return Text(f"\n{one_line(title)}", f"bold {colour}")


def _quoted(message: str) -> Text:
    """The bar keeps a test's line from being read as a command to the CI system."""
    return Text(indent(wording.excerpt(message), "    | ", lambda _: True))


def _cluster(report: RunReport, cluster: Cluster, out: Path | None) -> Iterator[Text]:
    first = cluster.first
    name = one_line(f"{first.suite}: {first.test}")
    yield Text.assemble("\n  ", (name, "bold"), f" {one_line(wording.happened(first))}")
    if first.message.strip():
        yield _quoted(first.message)
    if first.note:
        yield Text(f"    {one_line(first.note)}")
    if out and (attempt := layout.telling_attempt(first)) and attempt.log and attempt.log_range:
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


def _error(message: str, log: Path | None) -> Iterator[Text]:
    first, _, rest = message.partition("\n")
    yield Text(f"  - {one_line(first, 2000)}")
    if rest.strip():
        yield _quoted(rest)
    if log:
        yield Text(plain(f"    log: {log}"), "dim")


def _section(section: Section, out: Path | None = None) -> Iterator[Text]:
    yield _heading(section.title)
    rows = [[_phrase(phrase, out) for phrase in row] for row in section.rows]
    yield from _table(section, rows) if section.columns else (Text.assemble("  ", *row) for row in rows)
    if section.more:
        yield Text(f"  and {section.more:,} more")


def _phrase(phrase: Phrase, out: Path | None) -> Text:
    if isinstance(phrase, Log):
        return Text(plain(f"; log: {out / phrase.path}") if out and phrase.is_telling else "")
    return Text(wording.inline(phrase.text), _COLOURS.get(phrase.state, ""))


def _table(section: Section, body: list[list[Text]]) -> Iterator[Text]:
    """A cell that is too wide pushes its row's others aside, so that no name is cut."""
    head = zip_longest(*(column.split("\n") for column in section.columns), fillvalue="")
    rows = [*([Text(one_line(text), "dim") for text in line] for line in head), *body]
    columns = zip_longest(*rows, fillvalue=Text())
    widths = [min(_WIDEST_COLUMN, max(cell.cell_len for cell in column)) for column in columns]
    are_numeric = wording.numeric_columns(section)
    for row in rows:
        line = Text()
        for cell, width, is_numeric in zip(row, widths, are_numeric, strict=False):
            gap = " " * (width - cell.cell_len)
            line.append("  " + gap * is_numeric).append_text(cell).append(gap * (not is_numeric))
        line.rstrip()
        yield line
