"""The cases that one command reports, in a table or a JUnit file."""

from collections.abc import Sequence
from itertools import islice
from xml.etree import ElementTree

from junitparser import TestCase

from jobs.errors import TestrackError
from jobs.harnesses.metrics import number
from jobs.harnesses.output import CASE_LIMIT, QUOTE_LIMIT_CHARS, Row, with_problems
from jobs.log import MESSAGE_LIMIT_BYTES, CappedLog
from jobs.outcomes import Cause, Outcome
from jobs.wire.events import Attempt

JUNIT_LIMIT_BYTES = 32 << 20
_NAMES_SHOWN = 5
_STATUSES = {
    **dict.fromkeys(("passed", "pass", "ok", "success"), Outcome.PASSED),
    **dict.fromkeys(("skipped", "skip"), Outcome.SKIPPED),
}


class ReportError(TestrackError):
    """A JUnit file cannot be read."""


def table_cases(test: str, rows: Sequence[Row]) -> list[Attempt]:
    return _named_after(test, [_from_row(row) for row in rows])


def junit_cases(test: str, xml: bytes) -> list[Attempt]:
    if len(xml) > JUNIT_LIMIT_BYTES:
        raise ReportError(f"it is larger than {JUNIT_LIMIT_BYTES >> 20} MiB")
    # Test programs copy raw output into their reports, which a strict decoding would lose altogether.
    text = xml.decode("utf-8-sig", "replace").lstrip()
    if "<!ENTITY" in text:
        raise ReportError("it declares entities, which could expand without limit")
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise ReportError(f"it is not XML: {error}") from error
    return _named_after(test, [_from_junit(case) for case in islice(root.iter("testcase"), CASE_LIMIT + 1)])


def with_cases(attempt: Attempt, cases: Sequence[Attempt]) -> Attempt:
    """The command's own attempt, in the light of its cases."""
    if len(cases) > CASE_LIMIT:
        return with_problems(attempt, [f"The command reported more than {CASE_LIMIT:,} cases: split it."])
    if attempt.outcome is not Outcome.PASSED:
        return attempt
    if not cases:
        return with_problems(attempt, ["The command reported no case: check `cases` against its output."])
    if failed := [case.test for case in cases if case.outcome.is_failure]:
        more = f" and {len(failed) - _NAMES_SHOWN} more" if len(failed) > _NAMES_SHOWN else ""
        attempt = attempt.model_copy(update={"cause": Cause.FAILED_CASES})
        return with_problems(attempt, [f"Failed cases: {', '.join(failed[:_NAMES_SHOWN])}{more}"])
    if all(case.outcome is Outcome.SKIPPED for case in cases):
        return attempt.model_copy(update={"outcome": Outcome.SKIPPED, "message": "Every case was skipped."})
    return attempt


def _from_row(row: Row) -> Attempt:
    groups = dict(row.groups)
    name = groups.pop("name", "")
    outcome = _STATUSES.get(groups.pop("status", "").strip().lower(), Outcome.FAILED)
    return Attempt(
        test=name,
        outcome=outcome,
        message="" if outcome is Outcome.PASSED else row.line,
        metrics={key: value for key, text in groups.items() if (value := number(text)) is not None},
        log=f"{row.line}\n".encode(),
    )


def _from_junit(element: ElementTree.Element) -> Attempt:
    case = TestCase.fromelem(element)  # type: ignore[no-untyped-call]
    if case.is_failure or case.is_error:
        outcome = Outcome.FAILED
    elif case.is_skipped or element.get("status") in ("notrun", "disabled"):
        outcome = Outcome.SKIPPED
    else:
        outcome = Outcome.PASSED
    log = CappedLog()
    for text in filter(None, (*(result.text for result in case.result), case.system_out, case.system_err)):
        log.write(f"{text}\n".encode())
    message = "\n".join(result.message or result.text or "" for result in case.result)
    return Attempt(
        test=".".join(filter(None, (case.classname, case.name))),
        outcome=outcome,
        message=message[:MESSAGE_LIMIT_BYTES],
        duration_s=max(0, number(element.get("time", "")) or 0),
        log=log.value(),
    )


def _named_after(test: str, cases: Sequence[Attempt]) -> list[Attempt]:
    """Equal names are numbered, so that a pass can never stand in for a failure."""
    uses: dict[str, int] = {}
    named = []
    for case in cases:
        name = plain = f"{test}/{' '.join(case.test[:QUOTE_LIMIT_CHARS].split()) or 'unnamed'}"
        while name in uses:
            uses[plain] += 1
            name = f"{plain} #{uses[plain]}"
        uses[name] = 1
        named.append(case.model_copy(update={"test": name, "case_of": test}))
    return named
