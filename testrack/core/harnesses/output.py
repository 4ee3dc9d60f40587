"""Holds one test's output, of any length, to the suite's rules."""

from testrack.core.causes import sanitizer_report
from testrack.core.harnesses.metrics import compiled, read_metrics, with_one_mu
from testrack.core.harnesses.rows import QUOTE_LIMIT_CHARS, read_rows
from testrack.core.job_file.job import Cases
from testrack.core.log import as_seen
from testrack.core.outcomes import Cause, Outcome
from testrack.core.wire.events import Attempt
from testrack.core.wire.programs import ProgramSetup

LINE_LIMIT_BYTES = 64 << 10
CASE_LIMIT = 50_000
_OVERLAP_BYTES = 4 << 10


def with_problems(attempt: Attempt, problems: list[str]) -> Attempt:
    """Fail the attempt if there are any. A crash stays a crash."""
    if not problems:
        return attempt
    outcome = attempt.outcome if attempt.outcome.is_failure else Outcome.FAILED
    message = "\n".join(filter(None, (attempt.message, *problems)))
    return attempt.model_copy(update={"outcome": outcome, "message": message, "sums_up": False})


class OutputScanner:
    """Sees every line, also those that a capped log drops. `feed` it, then call `judge` once."""

    def __init__(
        self, invocation: ProgramSetup, cases: Cases | None = None, *, has_logcat: bool = False
    ) -> None:
        rules, self._wanted_metrics = invocation.output, invocation.metrics
        self._cases = None if cases is None or cases.junit else cases
        self.reads_logcat = has_logcat and rules.source == "logcat"
        """The rules apply to the logcat given to `judge`, and not to what is fed."""
        self._unseen = {pattern: compiled(pattern) for pattern in rules.require}
        self._forbidden = {pattern: compiled(pattern) for pattern in rules.forbid}
        self._open_line = b""
        self._offences: list[str] = []
        self._allows_sanitizer = invocation.allows_sanitizer
        self._sanitizer: str | None = None
        self._metrics: dict[str, float] = {}
        self.rows: list[Attempt] = []
        """Complete after `judge`. Holds more than CASE_LIMIT if there were too many."""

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

    def offences(self) -> list[str]:
        """In place of `judge`, for output that belongs to no test and so need have nothing."""
        self._scan_stdout(self._open_line)
        self._open_line = b""
        return [self._sanitizer, *self._offences] if self._sanitizer else self._offences

    def _scan_stdout(self, text: bytes) -> None:
        if not (self._sanitizer or self._allows_sanitizer):
            self._sanitizer = sanitizer_report(as_seen(text))
        if not self.reads_logcat:
            self._scan(text)

    def _scan(self, text: bytes) -> None:
        if not (self._unseen or self._forbidden or self._cases or self._wanted_metrics):
            return
        # A line is read as people see it, and then as it is, since a pattern may spell a color out.
        seen, raw = _lines(as_seen(text)), _lines(text) if b"\x1b" in text else []
        self._match_rules(seen + raw)
        for forms in zip(seen, raw, strict=True) if len(raw) == len(seen) else zip(seen, strict=True):
            metrics: dict[str, float] = {}
            for line in reversed(forms):
                metrics |= read_metrics(self._wanted_metrics, line)
            self._metrics |= metrics
            if self._cases and len(self.rows) <= CASE_LIMIT:
                rows = (read_rows(self._cases, line, metrics) for line in forms)
                self.rows += next(filter(None, rows), [])

    def _match_rules(self, lines: list[str]) -> None:
        self._unseen = {text: rule for text, rule in self._unseen.items() if not any(map(rule.search, lines))}
        for text, rule in list(self._forbidden.items()):
            if found := next(filter(None, map(rule.search, lines)), None):
                quote = found.string[max(0, found.start() - QUOTE_LIMIT_CHARS // 2) :][:QUOTE_LIMIT_CHARS]
                self._offences.append(f"The output matches the forbidden pattern {text}: {quote.strip()}")
                del self._forbidden[text]


def _lines(text: bytes) -> list[str]:
    return with_one_mu(text.decode("utf-8-sig", "replace")).splitlines()
