"""What a run's report holds, and in which order. The terminal, Markdown and pages only draw it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from testrack.core.outcomes import Verdict
from testrack.messages.results import LogRange
from testrack.messages.runs import BuildReport, BuildState, RunReport, Tally
from testrack.messages.sections import Phrase, Row, Section, Topic
from testrack.reports import layout, wording
from testrack.reports.findings import Cluster, Findings


class Aside(Phrase):
    aside: str
    """Small print, for which a terminal has no room."""


class Log(Phrase):
    """A page links to it."""

    text: str = ""
    where: LogRange
    path: str
    """In a results folder."""
    is_telling: bool = True
    """It explains a failure, so a terminal names it too."""


@dataclass(frozen=True)
class Failures:
    title: str
    verdict: Verdict
    total: int
    clusters: list[Cluster]

    @property
    def more(self) -> int:
        """How many have other causes."""
        return max(0, self.total - sum(cluster.count for cluster in self.clusters))


@dataclass(frozen=True)
class Errors:
    title: str
    errors: list[tuple[str, Log | None]]


Part = Failures | Errors | Section


class Outline(NamedTuple):
    news: list[Part]
    background: list[Section]
    """A page has its grid between the two."""


def outline(report: RunReport, findings: Findings, most: int) -> Outline:
    """`most` is how many causes of failure, and rows of a routine list, the medium has room for."""
    news = [
        *report.sections,
        Section.of("Affected tests", wording.affected(report)),
        Section.of("Notices", wording.notices(report)).first(most),
        findings.metrics.section(report, most),
    ]
    background = [
        Section.of("Skipped", findings.skip_lines()).first(most),
        Section.of("Test plan", map(_tally, report.plan), columns=("Suite", "GPU", "Driver", "Results")),
        Section.of("Shaders that no device can run", wording.unrunnable(report.shaders), Topic.SHADERS).first(
            most
        ),
        Section.of("Shaders that no test ran", wording.unused_shaders(report), Topic.SHADERS),
        Section.of("Builds", map(_build, report.builds)),
    ]
    return Outline(
        [*_troubles(report, findings, most), *(each for each in news if each.lines)],
        [each for each in background if each.lines],
    )


def _troubles(report: RunReport, findings: Findings, most: int) -> Iterator[Failures | Errors]:
    for verdict, title in wording.HEADINGS.items():
        if total := report.counts.get(verdict):
            yield Failures(title, verdict, total, findings.clusters(verdict)[:most])
    errors = [
        (each.message, Log(where=each.log_range, path=layout.problem_log(index)) if each.log_range else None)
        for index, each in enumerate(report.problems)
        if each.blame.is_error
    ]
    if errors:
        yield Errors("Errors outside tests", errors)


def _tally(tally: Tally) -> Row:
    gravest = next((category for category in wording.CATEGORIES if tally.counts.get(category)), None)
    results = "; ".join(filter(None, (wording.counted(tally.counts), wording.on_gpu(tally))))
    driver = Aside(text=wording.driver(tally), aside=tally.os_build)
    return wording.suite_title(tally), tally.gpu, driver, Phrase(text=results, state=gravest)


def _build(build: BuildReport) -> Row:
    row: list[Phrase | str] = [f"{build.name}: ", Phrase(text=build.state, state=build.state)]
    has_failed = build.state is BuildState.FAILED
    if build.message and not (has_failed and build.log_range):  # The errors have that message.
        row.append(f" ({wording.one_line(build.message, 300)})")
    if build.log_range:
        row.append(Log(where=build.log_range, path=layout.build_log(build), is_telling=has_failed))
    return row
