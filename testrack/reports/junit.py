"""junit.xml. It is red exactly when the run is."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import IO
from xml.etree.ElementTree import fromstring, tostring
from xml.sax.saxutils import quoteattr

from junitparser import Error, Failure, Skipped, TestCase

from testrack.core.outcomes import Outcome, Verdict
from testrack.messages.results import Result
from testrack.messages.runs import RunReport, Status
from testrack.reports import commands, wording
from testrack.reports.wording import one_line, plain

_OUTSIDE_TESTS = "(outside tests)"


@dataclass
class _Suite:
    counts: Counter[str] = field(default_factory=Counter)
    time_s: float = 0
    properties: dict[str, str] = field(default_factory=dict)
    stretches: list[tuple[int, int]] = field(default_factory=list)


class JUnit:
    """Results arrive with their suites mixed, and a whole tree is too large, so cases wait in `spool`."""

    def __init__(self, report: RunReport, spool: IO[bytes]) -> None:
        self._report, self._spool = report, spool
        self._suites: dict[str, _Suite] = defaultdict(_Suite)

    def add(self, result: Result) -> None:
        title = wording.suite_title(result)
        metrics = {name: repr(value).removesuffix(".0") for name, value in result.metrics.items()}
        if result.is_counted:
            self._add(title, result.test, result.duration_s, _entry(self._report, result), metrics)
        elif metrics:  # Its cases stand in its place.
            self._suites[title].properties |= {
                f"{result.test}: {name}": text for name, text in metrics.items()
            }

    def finish(self, file: IO[bytes]) -> None:
        for number, message in enumerate(self._errors(), 1):
            self._add(_OUTSIDE_TESTS, f"error {number}", 0, _filled(Error(), "error", message, message))
        if not self._suites and (nothing := wording.left_out(self._report)):
            self._add(_OUTSIDE_TESTS, "left out", 0, Skipped(nothing))  # Readers refuse a file without cases.
        for each in self._report.left_out:
            self._suites[wording.suite_title(each)].properties["left_out"] = wording.affected_part(each)
        counts = sum((suite.counts for suite in self._suites.values()), Counter[str]())
        file.write(b'<?xml version="1.0" encoding="utf-8"?>\n')
        file.write(_opening("testsuites", self._report.job, counts, self._report.timings.test_s))
        for name, suite in self._suites.items():
            file.write(_opening("testsuite", name, suite.counts, suite.time_s))
            use = wording.gpu_use(each for each in self._report.plan if wording.suite_title(each) == name)
            file.write(_properties({"gpu_use": use} | suite.properties).encode())
            for offset, size in suite.stretches:
                self._spool.seek(offset)
                file.write(self._spool.read(size))
            file.write(b"</testsuite>\n")
        file.write(b"</testsuites>\n")

    def _errors(self) -> tuple[str, ...]:
        is_red = any(suite.counts["Failure"] or suite.counts["Error"] for suite in self._suites.values())
        if self._report.errors or is_red or self._report.status is Status.PASSED:
            return self._report.errors
        return (f"the run's status is {self._report.status}",)

    def _add(
        self,
        title: str,
        test: str,
        time_s: float,
        entry: Failure | Error | Skipped | None,
        metrics: Mapping[str, str] = {},
    ) -> None:
        case = TestCase(plain(test), plain(title), round(time_s, 6))
        if entry is not None:
            case.result = [entry]
        if metrics:
            case._elem.insert(0, fromstring(_properties(metrics)))
        suite = self._suites[title]
        suite.counts[type(entry).__name__] += 1
        suite.time_s += time_s
        xml = f"{tostring(case._elem, encoding='unicode')}\n".encode()
        suite.stretches.append((self._spool.tell(), self._spool.write(xml)))


def _entry(report: RunReport, result: Result) -> Failure | Error | Skipped | None:
    if not result.verdict:
        return Skipped(one_line(result.message)) if result.outcome is Outcome.SKIPPED else None
    rerun = (commands.rerun_command(report, result), commands.scope(report))
    parts = (result.message, wording.happened(result), result.note, *rerun)
    details = "\n".join(filter(None, parts))
    if result.verdict in wording.EXCUSED:
        message = f"{wording.CATEGORIES[result.verdict]}: {result.message}"
        return _filled(Skipped(), result.verdict, message, details)
    entry = Error() if result.verdict is Verdict.INFRA else Failure()
    return _filled(entry, result.verdict, result.message, details)


def _filled(
    entry: Failure | Error | Skipped, kind: str, message: str, text: str
) -> Failure | Error | Skipped:
    entry.type, entry.message, entry.text = str(kind), one_line(message), plain(text)
    return entry


def _properties(values: Mapping[str, str]) -> str:
    given = "".join(
        f"<property name={quoteattr(plain(name))} value={quoteattr(plain(text))}/>"
        for name, text in values.items()
        if text
    )
    return f"<properties>{given}</properties>\n" if given else ""


def _opening(tag: str, name: str, counts: Counter[str], time_s: float) -> bytes:
    return (
        f'<{tag} name={quoteattr(plain(name))} tests="{counts.total()}" failures="{counts["Failure"]}" '
        f'errors="{counts["Error"]}" skipped="{counts["Skipped"]}" time="{time_s:.3f}">\n'
    ).encode()
