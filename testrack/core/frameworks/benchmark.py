"""Google Benchmark. Each benchmark gets a process of its own, which also keeps their timings apart."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from statistics import median
from typing import Any

from testrack.core.frameworks.framework import (
    REPORT,
    Account,
    Ask,
    Case,
    CaseSelection,
    Ended,
    Event,
    Framework,
    StartOptions,
    with_namesakes,
)
from testrack.core.frameworks.printed_lists import printed_lines
from testrack.core.outcomes import Outcome

_MATCHES_NOTHING = "Failed to match any benchmarks against regex"
_MICROSECONDS = {"ns": 1e-3, "us": 1, "ms": 1e3, "s": 1e6}
_TIMES = ("real_time", "cpu_time")
_NOT_METRICS = {
    "family_index",
    "per_family_instance_index",
    "repetitions",
    "repetition_index",
    "threads",
    "iterations",
}

Row = dict[str, Any]


def _list(settings: StartOptions, ask: Ask) -> list[Case] | None:
    listing = _with(settings, "list_tests=true")
    nothing = _with(listing, "filter=^Testrack$")
    if _MATCHES_NOTHING.encode() not in ask(nothing).output or ask(listing).status != 0:
        return None
    lines = printed_lines(ask, listing, nothing)
    return with_namesakes(Case(line) for line in lines if not line.startswith(_MATCHES_NOTHING))


def _select(settings: StartOptions, cases: Sequence[Case]) -> CaseSelection:
    # Brackets are the one way to quote that every regular expression library here accepts.
    literal = re.sub(
        r"[\\^]|([][.*+?(){}|$])",
        lambda found: f"[{found[1]}]" if found[1] else f"\\{found[0]}",
        cases[0].name,
    )
    flags = (f"filter=^{literal}$", f"out={REPORT}", "out_format=json", "report_aggregates_only=false")
    return CaseSelection(cases[:1], _with(settings, "list_tests=false", *flags), is_live=False)


def _with(settings: StartOptions, *flags: str) -> StartOptions:
    """Of two flags, the later one counts."""
    return StartOptions([*settings.args, *(f"--benchmark_{flag}" for flag in flags)], settings.env)


class _Parser:
    def __init__(self, selection: CaseSelection) -> None:
        self._name = selection.cases[0].name

    def feed(self, data: bytes) -> Iterator[Event]:
        yield data

    def finish(self, report: bytes, status: int | None) -> Iterator[Event]:
        namesakes: dict[object, list[Row]] = {}
        try:
            for row in json.loads(report.decode(errors="replace"), strict=False)["benchmarks"]:
                is_a_fit = row.get("aggregate_name") in ("BigO", "RMS")
                if row["run_name"].strip() == self._name.strip() and not is_a_fit:
                    place = (row.get("family_index"), row.get("per_family_instance_index"))
                    namesakes.setdefault(place, []).append(row)
        except (ValueError, LookupError, TypeError):
            return
        yield Account([self._ended(rows) for rows in namesakes.values()], statuses=(0,))

    def _ended(self, rows: Sequence[Row]) -> Ended:
        for row in rows:  # A counter may have any of these names, and is then a number.
            if row.get("error_occurred") is True:
                return Ended(self._name, Outcome.FAILED, f"SkipWithError: {row.get('error_message', '')}")
        if skipped := [row for row in rows if row.get("skipped") is True]:
            return Ended(self._name, Outcome.SKIPPED, skipped[0].get("skip_message", ""))
        repetitions = [row for row in rows if row.get("run_type") != "aggregate"]
        samples: dict[str, list[float]] = {}
        for row in repetitions or [row for row in rows if row.get("aggregate_name") == "median"]:
            for key, value in row.items():
                if type(value) in (int, float) and key not in _NOT_METRICS and math.isfinite(value):
                    scale = _MICROSECONDS[row["time_unit"]] if key in _TIMES else 1
                    samples.setdefault(key, []).append(value * scale)
        return Ended(self._name, Outcome.PASSED, metrics={key: median(each) for key, each in samples.items()})


FRAMEWORK = Framework(
    title="Google Benchmark",
    marks=(b"_ZN9benchmark8internal25RegisterBenchmarkInternal", _MATCHES_NOTHING.encode()),
    list=_list,
    select=_select,
    parse=_Parser,
    metrics={
        "real_time": "lower",
        "cpu_time": "lower",
        "bytes_per_second": "higher",
        "items_per_second": "higher",
    },
    units=dict.fromkeys(_TIMES, "µs"),
)
