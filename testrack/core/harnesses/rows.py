"""A line of output as a case: a table's row, or a JSON object."""

import json
from collections.abc import Mapping
from typing import Any

from testrack.core.harnesses.metrics import at_key, compiled, json_objects, number
from testrack.core.job_file.job import Cases
from testrack.core.job_file.patterns import matches
from testrack.core.outcomes import Outcome
from testrack.core.wire.events import Attempt

QUOTE_LIMIT_CHARS = 300

_LOG_LIMIT_CHARS = 4000
_STATUSES = {
    **dict.fromkeys(("passed", "pass", "ok", "success"), Outcome.PASSED),
    **dict.fromkeys(("skipped", "skip"), Outcome.SKIPPED),
}


def read_rows(cases: Cases, line: str, metrics: Mapping[str, float]) -> list[Attempt]:
    """`metrics` are those of the suite that the line gives, and go to its first row."""
    if cases.json_name:
        rows = (
            _from_json(cases, fields, text, {} if index else metrics)
            for index, (fields, text) in enumerate(json_objects(line))
        )
        return list(filter(None, rows))
    if not (found := compiled(cases.pattern or "").search(line)):
        return []
    groups = found.groupdict("")
    name, status = groups.pop("name"), groups.pop("status", None)
    numbers = {key: value for key, text in groups.items() if (value := number(text)) is not None}
    return [_case(name, _outcome(cases, status), line, {**metrics, **numbers})]


def _from_json(
    cases: Cases, fields: dict[str, Any] | None, line: str, metrics: Mapping[str, float]
) -> Attempt | None:
    if fields is None:
        is_damaged = any(f'"{key.rpartition(".")[2]}":' in line for key in cases.json_name)
        return _case("a line that is not whole JSON", Outcome.FAILED, line, {}) if is_damaged else None
    parts = {key: _text(value) for key in cases.json_name if (value := at_key(fields, key)) is not None}
    if not parts:
        return None
    name = ",".join(text if len(cases.json_name) == 1 else f"{key}={text}" for key, text in parts.items())
    status = _text(at_key(fields, cases.json_status)) if cases.json_status else None
    numbers = (key for key, value in fields.items() if type(value) in (int, float) and key not in parts)
    own = {key: value for key in numbers if (value := number(str(fields[key]))) is not None}
    return _case(name, _outcome(cases, status), line, metrics or own)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _outcome(cases: Cases, status: str | None) -> Outcome:
    """Where rows have no status, being printed is passing. A status that is not known fails."""
    if status is None:
        return Outcome.PASSED
    status = status.strip().lower()
    mapped = (Outcome(outcome) for pattern, outcome in cases.statuses.items() if matches(status, pattern))
    return next(mapped, _STATUSES.get(status, Outcome.FAILED))


def _case(name: str, outcome: Outcome, line: str, metrics: Mapping[str, float]) -> Attempt:
    message = "" if outcome is Outcome.PASSED else line[:QUOTE_LIMIT_CHARS].strip()
    log = f"{line[:_LOG_LIMIT_CHARS].strip()}\n".encode()
    name = name.encode(errors="replace").decode()  # JSON can spell half a surrogate pair.
    return Attempt(
        test=name[:QUOTE_LIMIT_CHARS], outcome=outcome, message=message, metrics=dict(metrics), log=log
    )
