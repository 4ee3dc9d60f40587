"""summary.md, GitHub's step summary and the pull request's comment."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, groupby
from urllib.parse import urljoin

from testrack.messages.runs import RunReport, Status
from testrack.messages.sections import Phrase, Section
from testrack.reports import commands, wording
from testrack.reports.findings import Cluster, Findings
from testrack.reports.outline import Aside, Errors, Failures, Part, outline

COMMENT_LIMIT_CHARS = 65_000
_MOST_ROUTINE_ROWS = 50
_MOST_WARNINGS = 10
_MARKS = {Status.PASSED: "✅", Status.FAILED: "❌", Status.ERROR: "⚠️", Status.CANCELLED: "🚫"}
_CUT = "\n_More is left out here; `results.json` has it all._\n"


@dataclass(frozen=True, eq=False)
class _Draft:
    """A heading and what stands under it. Items are left out whole, so no fence or table is cut open."""

    head: str
    items: list[tuple[str, int]]
    """Each with the number of rows or failures that it stands for."""
    more: int = 0
    rest: str = "more"


def render(
    report: RunReport, findings: Findings, *, limit_chars: int = COMMENT_LIMIT_CHARS, link: str | None = None
) -> str:
    """`link` is the address of the run's page."""
    opening = _opening(report, link)
    drafts = [_draft(report, part, link) for part in chain(*outline(report, findings, _MOST_ROUTINE_ROWS))]
    # The short parts take their share first and leave the rest, so a flood of failures hides nothing else.
    room, texts = limit_chars - len(opening), {}
    for done, draft in enumerate(sorted(drafts, key=lambda each: sum(len(item) for item, _ in each.items))):
        texts[draft] = _fitted(draft, room // (len(drafts) - done))
        room -= len(texts[draft])
    return (opening + "".join(texts[draft] for draft in drafts))[:limit_chars]


def _fitted(draft: _Draft, room: int) -> str:
    def counted(more: int) -> str:
        return f"\nAnd {more:,} {draft.rest}.\n" if more else ""

    text = f"\n{draft.head}"
    if len(whole := text + "".join(item for item, _ in draft.items) + counted(draft.more)) <= room:
        return whole
    more = draft.more + sum(count for _, count in draft.items)
    room -= len(counted(more) + _CUT)
    for item, count in draft.items:
        if len(text) + len(item) <= room:
            text, more = text + item, more - count
    return text + counted(more) + _CUT if len(text) <= room else ""


def _opening(report: RunReport, link: str | None) -> str:
    run = f"[run {report.id}](<{link}>)" if link else f"run {report.id}"
    source = wording.source(report) and _code(wording.source(report))
    facts = (f"**{wording.totals(report)}**", wording.gpu_use(report.plan), run, source)
    warnings = "".join(f"\n⚠️ {_escaped(text)}\n" for text in wording.qualifications(report)[:_MOST_WARNINGS])
    title = f"## {_MARKS.get(report.status, '⏳')} {_code(report.job)}: {report.status}"
    scope = "".join(f"\n{_escaped(text)}\n" for text in [commands.scope_of_failures(report)] if text)
    return f"{title}\n\n{' · '.join(filter(None, facts))}\n{warnings}{scope}"


def _draft(report: RunReport, part: Part, link: str | None) -> _Draft:
    match part:
        case Failures():
            items = [(_cluster(report, cluster), cluster.count) for cluster in part.clusters]
            return _Draft(f"### {part.title} ({part.total:,})\n", items, part.more, "more, with other causes")
        case Errors():
            return _Draft(f"### {part.title}\n", [(f"\n{_fenced(message)}", 1) for message, _ in part.errors])
        case Section():
            return _section(part.first(None), link)


def _section(section: Section, link: str | None) -> _Draft:
    head = f"### {_sentence([Phrase(text=section.title, run=section.run)], link)}\n\n"
    if section.columns:
        head += _row("<br>".join(map(_escaped, column.split("\n"))) for column in section.columns)
        head += _row("---:" if is_numeric else "---" for is_numeric in wording.numeric_columns(section))
        rows = [_row(_sentence([cell], link) for cell in row) for row in section.rows]
    else:
        rows = [f"- {_sentence(row, link)}\n" for row in section.rows]
    return _Draft(head, [(row, 1) for row in rows], section.more)


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def _sentence(phrases: Iterable[Phrase], link: str | None) -> str:
    """Neighbours are escaped together, since two harmless halves can make markup."""
    line = ""
    for page, alike in groupby(phrases, lambda phrase: link and phrase.page):
        text = _escaped("".join(map(_with_aside, alike)))
        line += f"[{text}](<{urljoin(link, f'..{page}')}>)" if link and page else text
    return line.strip()


def _with_aside(phrase: Phrase) -> str:
    return f"{phrase.text} ({phrase.aside})" if isinstance(phrase, Aside) and phrase.aside else phrase.text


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


def _escaped(text: str) -> str:
    """A backslash does not keep GitHub from making a mention or a link; a word joiner does."""
    line = re.sub(r"[\\`*\[\]|~$<>&#]|\b_|_\b|(?:^|(?<=^ ))[-+=]|!$", r"\\\g<0>", wording.inline(text))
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
