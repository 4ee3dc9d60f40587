"""The words that every report shares."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from decimal import Decimal

from testrack.core.outcomes import Cause, Outcome, Verdict
from testrack.core.vulkan.coverage import Coverage, some_of, unrunnable_lines
from testrack.core.vulkan.use import GpuUse, Seen
from testrack.messages.results import Result
from testrack.messages.runs import Blame, BuildReport, Counts, LeftOut, RunReport, RunSummary, Status, Tally
from testrack.messages.sections import Phrase, Section

CATEGORIES: dict[str, str] = {
    Verdict.NEW: "failed",
    Verdict.FLAKY: "flaky",
    Verdict.INFRA: "not run",
    Verdict.BROKEN_ON_BASE: "broken on base",
    Verdict.KNOWN: "known to fail",
    Outcome.PASSED: "passed",
    Outcome.SKIPPED: "skipped",
}
"""What a count is called, the gravest first."""

HEADINGS = {
    Verdict.NEW: "New failures",
    Verdict.BROKEN_ON_BASE: "Broken on base",
    Verdict.KNOWN: "Known failures",
    Verdict.FLAKY: "Flaky",
    Verdict.INFRA: "Infrastructure and not run",
}
"""In the order in which reports list them."""

_SEEN = {
    Seen.WORK: "It submitted work",
    Seen.DEVICE: "It used a Vulkan device, and submitted nothing",
    Seen.NOTHING: "It used no Vulkan device",
    Seen.UNOBSERVED: "It was not watched",
}

EXCUSED = (Verdict.BROKEN_ON_BASE, Verdict.KNOWN)

_MOST_UNUSED_NAMED = 8
_NUMBER = re.compile(r"-?[0-9][0-9,.e+-]*( to \S+)?( \(\w+\))?")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
UNPRINTABLE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")


def plain(text: str) -> str:
    """Without what a terminal would obey or XML would refuse."""
    lines = _COLOUR.sub("", text).replace("\r\n", "\n").split("\n")
    return "\n".join(UNPRINTABLE.sub("\ufffd", line) for line in lines)


def one_line(text: str, limit_chars: int = 700) -> str:
    line = " ".join(plain(text[: limit_chars * 4]).split())
    return line if len(line) <= limit_chars else f"{line[: limit_chars - 1]}…"


def inline(text: str) -> str:
    """One line, which keeps the spaces that set it apart from its neighbours."""
    line = one_line(text)
    return f"{' ' * text[:1].isspace()}{line}{' ' * bool(line and text[-1].isspace())}"


def excerpt(text: str, limit_chars: int = 2000) -> str:
    """The head says what failed, and the tail is where a command's last words are."""
    half = limit_chars // 2
    return plain(text if len(text) <= limit_chars else f"{text[:half]}\n[…]\n{text[-half:]}").strip("\n")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float) -> str:
    """Four significant digits, or all that come before the point."""
    if not 1e-6 <= abs(value) < 1e15:
        return f"{value:.4g}"
    return f"{value:,.0f}" if abs(value) >= 999.95 else f"{Decimal(f'{value:.4g}'):f}"


def ratio(value: float) -> str:
    return f"{value:.3f}" if 0.1 <= value < 100 else number(value)


def finding(word: str) -> Phrase:
    """What became of a metric."""
    return Phrase(text=word, state={"better": "passed", "worse": "failed"}.get(word))


def numeric_columns(section: Section) -> list[bool]:
    """Those that hold mostly numbers, and so are aligned to the right."""
    filled = (
        [cell.text for row in section.rows for cell in row[place : place + 1] if cell.text]
        for place in range(len(section.columns))
    )
    return [2 * sum(bool(_NUMBER.fullmatch(text)) for text in texts) > len(texts) for texts in filled]


def unrunnable(shaders: Coverage | None) -> list[str]:
    return unrunnable_lines(shaders) if shaders else []


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def size(count: int) -> str:
    for unit, factor in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= factor:
            return f"{count / factor:.1f} {unit}"
    return plural(count, "byte")


def moment(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M} UTC"


def counted(counts: Counts) -> str:
    parts = [f"{counts[category]:,} {word}" for category, word in CATEGORIES.items() if counts.get(category)]
    return ", ".join(parts) or "no results"


def totals(report: RunReport) -> str:
    errors = f"; {plural(len(report.errors), 'error')} outside tests" if report.errors else ""
    parts = (counted(report.counts) if report.counts or not left_out(report) else "", left_out(report))
    return "; ".join(filter(None, parts)) + errors


def left_out(report: RunReport) -> str:
    if not (count := sum(each.tests for each in report.left_out)):
        return ""
    is_unaffected = report.status is Status.PASSED and not report.counts
    return f"{'the change affects no test; ' if is_unaffected else ''}{count:,} left out"


def affected(report: RunReport) -> list[str]:
    return [f"{suite_title(each)}: {affected_part(each)}" for each in report.left_out]


def affected_part(part: LeftOut) -> str:
    what = f"{plural(part.tests, 'test')} left out" if part.tests else "every test runs"
    return f"{what}, since {part.reason}"


def source(run: RunSummary) -> str:
    commit = run.commit and run.commit[:10] + (" with uncommitted changes" if run.dirty else "")
    return ", ".join(filter(None, (f"PR {run.pr}" if run.pr else "", run.branch, commit)))


def timings(report: RunReport) -> str:
    return ", ".join(f"{name.removesuffix('_s')} {duration(seconds)}" for name, seconds in report.timings)


def notices(report: RunReport) -> list[str]:
    gave_up = any(problem.blame is Blame.FARM for problem in report.problems)
    lead = "the farm met this fault" if gave_up else "the farm recovered from this"
    return [
        f"{lead}: {problem.message}" if problem.blame is Blame.INCIDENT else problem.message
        for problem in report.problems
        if not (problem.blame.is_error or problem.qualifies_verdict)
    ]


def qualifications(report: RunReport) -> list[str]:
    """What stands beside the verdict."""
    return [problem.message for problem in report.problems if problem.qualifies_verdict]


def gpu_use(plan: Iterable[Tally]) -> str:
    """Empty if no test was executed."""
    seen = sum((Counter(tally.gpu_use) for tally in plan), Counter[str]())
    unwatched, watched = seen[Seen.UNOBSERVED], seen.total() - seen[Seen.UNOBSERVED]
    if not watched:
        return "GPU use was not watched" if unwatched else ""
    rest = f", and {unwatched:,} more {'was' if unwatched == 1 else 'were'} not watched" if unwatched else ""
    return f"{seen[Seen.WORK]:,} of {plural(watched, 'test')} did GPU work{rest}"


def seen(use: GpuUse) -> str:
    doubt = ", and some may have been missed" if use.reason and use.seen is Seen.WORK else ""
    reason = f": {use.reason}" if use.reason else ""
    return f"{_SEEN[use.seen]}{doubt}{reason}.{' Its device was lost.' if use.is_device_lost else ''}"


def on_gpu(tally: Tally) -> str:
    is_watched = tally.gpu_use.keys() - {Seen.UNOBSERVED}
    return f"{tally.gpu_use.get(Seen.WORK, 0):,} did GPU work" if is_watched else ""


def unused_shaders(report: RunReport) -> list[str]:
    if not report.unused_shaders:
        return []
    total = sum(len(row.modules) for row in report.shaders.rows) if report.shaders else 0
    names = ", ".join(some_of(report.unused_shaders, _MOST_UNUSED_NAMED))
    return [f"{len(report.unused_shaders):,} of {total:,}: {names}"]


def build_line(build: BuildReport) -> str:
    return f"{build.name}: {build.state}" + (f" ({one_line(build.message, 300)})" if build.message else "")


def suite_title(of: Result | Tally | LeftOut) -> str:
    return f"{of.suite} [{of.group}]" if of.group else of.suite


def full_name(suite: str, test: str) -> str:
    return suite if suite == test else f"{suite}: {test}"


def driver(of: Result | Tally) -> str:
    return f"{of.driver} {of.driver_version}".strip()


def outcome(of: Outcome) -> str:
    return "timed out" if of is Outcome.TIMEOUT else of.replace("_", " ")


def happened(result: Result) -> str:
    cause = f": {result.cause.replace('_', ' ')}" if result.cause and result.cause is not Cause.FARM else ""
    return f"{outcome(result.outcome)} on {result.device} ({result.driver}){cause}"
