"""Numbers in a line of output."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from testrack.core.job_file.job import Metric

_JSON_OBJECT = re.compile(r'\{\s*"')
_MICROSECONDS = {"ns": 1e-3, "us": 1, "μs": 1, "ms": 1e3, "s": 1e6}
_TIME = re.compile(rf"([\d.eE+-]+) *({'|'.join(_MICROSECONDS)})")


def number(text: str) -> float | None:
    """A finite number. A time with its unit is given in microseconds, so that `2 ms` exceeds `900 μs`."""
    time = _TIME.fullmatch(text.strip())
    try:
        value = float(time[1]) * _MICROSECONDS[time[2]] if time else float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def read_metrics(metrics: Mapping[str, Metric], line: str) -> dict[str, float]:
    values = ((name, read_metric(metric, line)) for name, metric in metrics.items())
    return {name: value for name, value in values if value is not None}


def read_metric(metric: Metric, line: str) -> float | None:
    start = line.find(metric.prefix)
    if start < 0:
        return None
    if metric.pattern:
        found = compiled(metric.pattern).search(line)
        return number(found[1] or "") if found else None
    return number(str(at_key(json_object(line[start:]), metric.json_key or "")))


def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(with_one_mu(pattern))


def with_one_mu(text: str) -> str:
    """The micro sign and the Greek letter look the same, and programs and keyboards have either."""
    return text.replace("\N{MICRO SIGN}", "\N{GREEK SMALL LETTER MU}")


def json_object(line: str) -> dict[str, Any] | None:
    """The first in the line."""
    return next(json_objects(line))[0]


def json_objects(line: str) -> Iterator[tuple[dict[str, Any] | None, str]]:
    """Each with its stretch of the line; and last, None with what is left."""
    done = 0
    with suppress(ValueError, RecursionError):
        while opening := _JSON_OBJECT.search(line, done):
            fields, end = json.JSONDecoder().raw_decode(line, opening.start())
            yield fields, line[done:end]
            done = end
    yield None, line[done:]


def at_key(value: Any, dotted_key: str) -> Any:
    """None where there is none."""
    try:
        for part in [dotted_key] if dotted_key in value else dotted_key.split("."):
            value = value[part]
    except (LookupError, TypeError):
        return None
    return value
