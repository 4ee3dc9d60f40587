"""summary.md, GitHub's step summary and the pull request's comment."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from jobs.outcomes import Verdict
from orchestrator.messages.runs import BuildState, RunReport, Status, Tally
from orchestrator.reports import commands, wording
from orchestrator.reports.findings import Cluster, Findings

COMMENT_LIMIT_CHARS = 65_000
_MOST_SKIP_REASONS = 10
_MOST_WARNINGS = 10
_MARKS = {Status.PASSED: "✅", Status.FAILED: "❌", Status.ERROR: "⚠️", Status.CANCELLED: "🚫"}
_CUT = "_More is left out here; `results.json` has it all._\n"


@dataclass(frozen=True, eq=False)
class _Part:
    """A heading and what stands under it. Items are left out whole, so no fence or table is cut open."""

    head: str
    items: list[str]


def render(
    report: RunReport, findings: Findings, *, limit_chars: int = COMMENT_LIMIT_CHARS, link: str | None = None
) -> str:
    """`link` is the address of the run's page."""
    opening = _opening(report, link)
    parts = [part for part in _parts(report, findings) if part.items]
    # The short parts take their share first and leave the rest, so a flood of failures hides nothing else.
    room, texts = limit_chars - len(opening), {}
    for done, part in enumerate(sorted(parts, key=lambda part: sum(map(len, part.items)))):
        texts[part] = _fitted(part, room // (len(parts) - done))
        room -= len(texts[part])
    return (opening + "".join(texts[part] for part in parts))[:limit_chars]


def _fitted(part: _Part, room: int) -> str:
    text = f"\n{part.head}"
    if len(whole := text + "".join(part.items)) <= room:
        return whole
    ending = f"\n{_CUT}"
    for item in part.items:
        if len(text) + len(item) + len(ending) <= room:
            text += item
    return text + ending if len(text + ending) <= room else ""


def _opening(report: RunReport, link: str | None) -> str:
    run = f"[run {report.id}](<{link}>)" if link else f"run {report.id}"
    source = wording.source(report) and _code(wording.source(report))
    facts = (f"**{wording.totals(report)}**", wording.gpu_use(report.plan), run, source)
    warnings = "".join(f"\n⚠️ {_escaped(text)}\n" for text in wording.qualifications(report)[:_MOST_WARNINGS])
    title = f"## {_MARKS.get(report.status, '⏳')} {_code(report.job)}: {report.status}"
    return f"{title}\n\n{' · '.join(filter(None, facts))}\n{warnings}"


def _parts(report: RunReport, findings: Findings) -> Iterator[_Part]:
    for verdict, heading in wording.HEADINGS.items():
        count = report.counts.get(verdict, 0)
        yield _Part(f"### {heading} ({count:,})\n", _failures(report, findings, verdict))
    yield _Part("### Errors outside tests\n", [f"\n{_fenced(error)}" for error in report.errors])
    for section in report.sections:
        yield _Part(f"### {_escaped(section.title)}\n\n", _bullets(section.lines))
    yield _Part("### Affected tests\n\n", _bullets(wording.affected(report)))
    yield _Part("### Notices\n\n", _bullets(wording.notices(report)))
    skipped = [build for build in report.builds if build.state is BuildState.SKIPPED]
    yield _Part("### Skipped builds\n\n", _bullets(map(wording.build_line, skipped)))
    yield _Part("### Skipped tests\n\n", _bullets(findings.skip_lines()[:_MOST_SKIP_REASONS]))
    yield _Part("### Shaders that no device can run\n\n", _bullets(wording.unrunnable(report.shaders)))
    yield _Part("### Shaders that no test ran\n\n", _bullets(wording.unused_shaders(report)))
    columns = "| Suite | GPU | Driver | OS | Results |\n|---|---|---|---|---|\n"
    yield _Part(f"### Test plan\n\n{columns}", [_plan_row(tally) for tally in report.plan])


def _failures(report: RunReport, findings: Findings, verdict: Verdict) -> list[str]:
    clusters = findings.clusters(verdict)
    rest = report.counts.get(verdict, 0) - sum(cluster.count for cluster in clusters)
    ending = [f"\nAnd {rest:,} more, with other causes.\n"] if rest > 0 else []
    return [_cluster(report, cluster) for cluster in clusters] + ending


def _cluster(report: RunReport, cluster: Cluster) -> str:
    first = cluster.first
    lines = [f"**{_code(first.test)}** in {_code(first.suite)} {_escaped(wording.happened(first))}\n"]
    if first.message.strip():
        lines.append(_fenced(first.message))
    if first.note:
        lines.append(f"{_escaped(first.note)}\n")
    if others := [f"{_code(each.test)} on {_code(each.driver)}" for each in cluster.examples[1:]]:
        more = ", …" if cluster.count > len(cluster.examples) else ""
        lines.append(f"{cluster.count - 1:,} more with the same cause: {', '.join(others)}{more}\n")
    if command := commands.rerun_command(report, first):
        lines.append(_fenced(command, "sh"))
    if command := commands.diverge_command(report, first):
        lines.append(f"It passes on {_code(str(first.passes_on))}. Find the shader at fault:\n")
        lines.append(_fenced(command, "sh"))
    return "".join(f"\n{line}" for line in lines)


def _bullets(lines: Iterable[str]) -> list[str]:
    return [f"- {_escaped(line)}\n" for line in lines]


def _plan_row(tally: Tally) -> str:
    where = map(_escaped, (wording.suite_title(tally), tally.gpu, wording.driver(tally), tally.os_build))
    results = "; ".join(filter(None, (wording.counted(tally.counts), wording.on_gpu(tally))))
    return f"| {' | '.join(where)} | {results} |\n"


def _escaped(text: str) -> str:
    """A backslash does not keep GitHub from making a mention or a link; a word joiner does."""
    line = re.sub(r"[\\`*\[\]|~$<>&#]|\b_|_\b|^[-+=]", r"\\\g<0>", wording.one_line(text))
    return re.sub(r"[@#]|:(?=\S)|\bwww(?=\.)", "\\g<0>\u2060", line)


def _code(text: str) -> str:
    line = wording.one_line(text)
    ticks = _ticks(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line or not line else f"`{line}`"


def _fenced(text: str, language: str = "text") -> str:
    body = wording.excerpt(text)
    ticks = _ticks(body, 3)
    return f"{ticks}{language}\n{body}\n{ticks}\n"


def _ticks(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
