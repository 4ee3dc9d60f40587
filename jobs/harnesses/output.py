"""Holds one test's output, of any length, to the suite's rules."""

from dataclasses import dataclass

from jobs.causes import sanitizer_report
from jobs.harnesses.metrics import compiled, read_metric, with_one_mu
from jobs.outcomes import Cause, Outcome
from jobs.spec.job import Suite
from jobs.wire.events import Attempt

LINE_LIMIT_BYTES = 64 << 10
QUOTE_LIMIT_CHARS = 300
CASE_LIMIT = 50_000
_OVERLAP_BYTES = 4 << 10


@dataclass(frozen=True)
class Row:
    """A line that `cases.pattern` matches."""

    line: str
    groups: dict[str, str]


def with_problems(attempt: Attempt, problems: list[str]) -> Attempt:
    """Fail the attempt if there are any. A crash stays a crash."""
    if not problems:
        return attempt
    outcome = attempt.outcome if attempt.outcome.is_failure else Outcome.FAILED
    message = "\n".join(filter(None, (attempt.message, *problems)))
    return attempt.model_copy(update={"outcome": outcome, "message": message})


class OutputScanner:
    """Sees every line, also those that a capped log drops. `feed` it, then call `judge` once."""

    def __init__(self, suite: Suite, *, has_logcat: bool = False) -> None:
        self._suite = suite
        self.reads_logcat = has_logcat and suite.output.source == "logcat"
        """The rules apply to the logcat given to `judge`, and not to what is fed."""
        self._unseen = {pattern: compiled(pattern) for pattern in suite.output.require}
        self._forbidden = {pattern: compiled(pattern) for pattern in suite.output.forbid}
        self._row = compiled(suite.cases.pattern) if suite.cases and suite.cases.pattern else None
        self._open_line = b""
        self._offences: list[str] = []
        self._sanitizer: str | None = None
        self._metrics: dict[str, float] = {}
        self.rows: list[Row] = []
        """Complete after `judge`. Holds one more than CASE_LIMIT if there were too many."""

    def feed(self, data: bytes) -> None:
        whole, newline, rest = (self._open_line + data).rpartition(b"\n")
        self._scan_stdout(whole + newline)
        if len(rest) > LINE_LIMIT_BYTES:
            self._scan_stdout(rest)
            rest = rest[-_OVERLAP_BYTES:]
        self._open_line = rest

    def judge(self, attempt: Attempt, logcat: bytes = b"") -> Attempt:
        """Add the metrics, and fail a pass whose output breaks a rule."""
        self._scan_stdout(self._open_line)
        self._scan(logcat)
        if self._metrics:
            attempt = attempt.model_copy(update={"metrics": attempt.metrics | self._metrics})
        if self._sanitizer and not attempt.cause:
            attempt = with_problems(attempt.model_copy(update={"cause": Cause.SANITIZER}), [self._sanitizer])
        if attempt.outcome is not Outcome.PASSED:
            return attempt
        absent = [f"No line of output matches the required pattern: {pattern}" for pattern in self._unseen]
        return with_problems(attempt, self._offences + absent)

    def offences_in(self, output: bytes) -> list[str]:
        """In place of `feed` and `judge`, for output that belongs to no test and so need have nothing."""
        self._scan_stdout(output)
        return [self._sanitizer, *self._offences] if self._sanitizer else self._offences

    def _scan_stdout(self, text: bytes) -> None:
        self._sanitizer = self._sanitizer or sanitizer_report(text)
        if not self.reads_logcat:
            self._scan(text)

    def _scan(self, text: bytes) -> None:
        if not (self._unseen or self._forbidden or self._row or self._suite.metrics):
            return
        lines = with_one_mu(text.decode("utf-8-sig", "replace")).splitlines()
        self._match_rules(lines)
        for name, metric in self._suite.metrics.items():
            for line in lines:
                if (value := read_metric(metric, line)) is not None:
                    self._metrics[name] = value
        if self._row:
            for found in filter(None, map(self._row.search, lines)):
                if len(self.rows) <= CASE_LIMIT:
                    groups = {key: text[:QUOTE_LIMIT_CHARS] for key, text in found.groupdict("").items()}
                    self.rows.append(Row(found.string[:QUOTE_LIMIT_CHARS].strip(), groups))

    def _match_rules(self, lines: list[str]) -> None:
        self._unseen = {text: rule for text, rule in self._unseen.items() if not any(map(rule.search, lines))}
        for text, rule in list(self._forbidden.items()):
            if found := next(filter(None, map(rule.search, lines)), None):
                quote = found.string[max(0, found.start() - QUOTE_LIMIT_CHARS // 2) :][:QUOTE_LIMIT_CHARS]
                self._offences.append(f"The output matches the forbidden pattern {text}: {quote.strip()}")
                del self._forbidden[text]
