"""Reads one gtest process. Markers tell where it is; its JSON report, which nothing can disturb, decides."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from testrack.core.frameworks import gtest_markers as markers
from testrack.core.frameworks.framework import (
    Account,
    CaseSelection,
    Ended,
    Entered,
    Event,
    Fault,
    Muddled,
    Started,
)
from testrack.core.frameworks.gtest_markers import Marker, Splitter
from testrack.core.log import MESSAGE_LIMIT_BYTES, CappedLog, last_lines, opening
from testrack.core.outcomes import Outcome

_GLOBAL_SET_UP = "in the global set-up"
_BETWEEN_TESTS = "between tests"
_AT_THE_END = "in the global tear-down or at exit"
_OUTCOMES = {markers.OK: Outcome.PASSED, markers.FAILED: Outcome.FAILED, markers.SKIPPED: Outcome.SKIPPED}
_RESULT = re.compile(r"(?P<name>.*?)(?:, where .*?)?(?: \((?P<ms>\d{1,15}) ms\))?")
_GROUP_HEADER = re.compile(r"\d{1,9} tests? from (.*?)(?:, where TypeParam = .*)?(?<! ms total\))")
_OWN_LINE = re.compile(rb"^(?:Running main\(\) from | ?\d+ FAILED TEST|  YOU HAVE \d+ DISABLED TEST).*", re.M)
_FAILURE = re.compile(rb"(?::\d{1,9}|unknown file): Failure\r?\n")
_SKIP = re.compile(rb"(?::\d{1,9}|unknown file): Skipped\r?\n")
_TIME_ZERO = re.compile(r"19(?:69-12-31|70-01-01)T\d\d:\d[05]:00")
_PREMATURE_EXIT = b"0"


def reported_tests(report: bytes) -> list[tuple[str, dict[str, Any]]] | None:
    """The tests in gtest's JSON, or None if that is not what `report` is."""
    try:
        # gtest escapes each byte of a UTF-8 character by itself where `char` is signed, and not elsewhere.
        groups = json.loads(report.decode("latin-1"), strict=False)["testsuites"]
        return [
            (_text(f"{group['name']}.{test['name']}"), test)
            for group in groups
            for test in group["testsuite"]
        ]
    except (ValueError, LookupError, TypeError):
        return None


class GtestParser:
    def __init__(self, selection: CaseSelection) -> None:
        self._selection = selection
        self._splitter = Splitter()
        self._names = {case.name for case in selection.cases}
        self._unstarted = dict.fromkeys(case.name for case in selection.cases)
        self._obeys_filter = self._is_summing_up = self._is_open = False
        self._place = ""
        self._rules = 0
        self._log = CappedLog()
        """Since the last marker."""
        self._test: str | None = None
        """The last to start, until a marker other than its result."""
        self._results: list[Ended | None] = []
        """For each test that started."""
        self._set_ups: dict[str, bytes] = {}
        """By place, the output in which an assertion failed or skipped."""
        self._faults: dict[str, Fault] = {}
        """By place, the failed assertions that no test's result accounts for."""

    def feed(self, data: bytes) -> Iterator[Event]:
        return self._read(self._splitter.feed(data))

    def finish(self, report: bytes, status: int | None) -> Iterator[Event]:
        yield from self._read(self._splitter.flush())
        if not self._is_open:
            self._leave()
        if (reported := reported_tests(report)) is not None:
            results = list(self._from_report(reported))
        elif self._is_summing_up and not report.endswith(_PREMATURE_EXIT):
            results = [*filter(None, self._results), *self._passed_over()]
        else:
            yield from self._faults.values()
            return
        if status != 0:  # Or gtest saw no assertion fail, and the text only looked like one.
            yield from self._faults.values()
        statuses = (0, 1) if self._faults or any(each.outcome.is_failure for each in results) else (0,)
        yield Account(results, statuses, is_from_output=reported is None)

    def _read(self, items: Iterator[Marker | bytes]) -> Iterator[Event]:
        for item in items:
            if isinstance(item, bytes):
                yield self._write(item if self._is_open else _OWN_LINE.sub(b"", item))
            elif self._is_summing_up:
                continue
            elif item.tag in _OUTCOMES:
                yield from self._take_result(item)
            elif item.tag == markers.RUN:
                yield from self._take_start(item)
            elif self._is_open:
                yield from self._out_of_place(item)
            else:
                yield from self._take_step(item)

    def _write(self, data: bytes) -> bytes:
        self._log.write(data)
        return data

    def _out_of_place(self, marker: Marker) -> tuple[Event, ...]:
        return Muddled(), self._write(marker.line)

    def _take_step(self, marker: Marker) -> Iterator[Event]:
        self._test = None
        self._rules += marker.tag == markers.RULE
        if marker.tag == markers.ECHO:
            self._obeys_filter = marker.text.startswith(markers.SENTINEL)
        elif marker.tag == markers.BANNER and not self._place:
            yield self._enter(_GLOBAL_SET_UP, guards="")
        elif marker.tag == markers.BANNER or marker.text.startswith("Global test environment tear-down"):
            self._is_summing_up = marker.tag == markers.BANNER
            yield self._enter(_AT_THE_END)
        elif header := _GROUP_HEADER.fullmatch(marker.text):
            yield self._enter(_set_up_of(header[1]), guards=f"{header[1]}.")
        elif self._rules > 1:  # The first only announces the global set-up.
            yield self._enter(_BETWEEN_TESTS)

    def _take_start(self, marker: Marker) -> Iterator[Event]:
        name, rest = marker.text, b""
        if self._is_open and name not in self._unstarted:
            yield from self._out_of_place(marker)
            return
        if (
            name not in self._names
            and self._obeys_filter
            and not self._selection.cases[0].address
            and self._unstarted
        ):
            name = next(iter(self._unstarted))  # Torn by another thread.
            rest = f"{marker.text.removeprefix(name)}\n".encode()
        if self._is_open:
            yield Muddled()
        if self._place == _BETWEEN_TESTS:
            self._place = _set_up_of(_group(name))
        self._leave()
        self._unstarted.pop(name, None)
        self._test, self._is_open, self._place = name, True, f"in {name}"
        self._results.append(None)
        yield Started(name)
        yield self._write(rest)

    def _take_result(self, marker: Marker) -> Iterator[Event]:
        name = self._test
        found = _RESULT.fullmatch(marker.text)
        assert found
        is_intact = name is not None and marker.text.startswith(name)
        may_be_torn = self._is_open or marker.tag == markers.FAILED
        is_of_another = not is_intact and (found["name"] in self._names or not may_be_torn)
        if name is None or is_of_another or (found["ms"] and len(self._selection.cases) == 1):
            yield from self._out_of_place(marker)
            return
        duration_s = int(found["ms"]) / 1000 if found["ms"] else None
        ended = self._results[-1] = self._ended(name, _OUTCOMES[marker.tag], self._log.value(), duration_s)
        self._log, self._is_open, self._place = CappedLog(), False, f"in the tear-down of {_group(name)}"
        yield ended
        yield Entered(self._place)

    def _enter(self, place: str, guards: str | None = None) -> Entered:
        self._leave()
        self._place = place
        return Entered(place, guards)

    def _leave(self) -> None:
        log, self._log = self._log.value(), CappedLog()
        if log and not self._is_open:
            if failure := _failure_text(log):
                self._faults[self._place] = Fault(f"A failure {self._place}:\n{failure}", log)
            if failure or _SKIP.search(log):
                self._set_ups[self._place] = log

    def _ended(self, name: str, outcome: Outcome, log: bytes, duration_s: float | None) -> Ended:
        if outcome is Outcome.FAILED:
            return Ended(name, outcome, _failure_text(log) or last_lines(log), duration_s)
        message = (_skip_reason(log) or "") if outcome is Outcome.SKIPPED else ""
        return self._overruled(name, outcome) or Ended(name, outcome, message, duration_s)

    def _overruled(self, name: str, outcome: Outcome) -> Ended | None:
        """gtest skips a test whose set-up failed, and before 1.14 passes one whose set-up skipped."""
        for place in (_GLOBAL_SET_UP, _set_up_of(_group(name))) if self._set_ups else ():
            log = self._set_ups.get(place, b"")
            if outcome is not Outcome.PASSED and (failure := _failure_text(log)):
                self._faults.pop(place, None)
                return Ended(name, Outcome.FAILED, f"A failure {place}:\n{failure}", 0, log=log)
            if (reason := _skip_reason(log)) is not None:
                return Ended(
                    name, Outcome.SKIPPED, f"Skipped {place}: {reason}".removesuffix(": "), 0, log=log
                )
        return None

    def _passed_over(self) -> Iterator[Ended]:
        return filter(None, (self._overruled(name, Outcome.NOT_RUN) for name in self._unstarted))

    def _from_report(self, reported: list[tuple[str, dict[str, Any]]]) -> Iterator[Ended]:
        followed: dict[str, list[Ended]] = {}
        for ended in filter(None, self._results):
            followed.setdefault(ended.name, []).append(ended)
        uses = Counter[str]()
        for name, entry in reported:
            failures = _text("\n".join(each.get("failure", "") for each in entry.get("failures", ())))
            if not entry["name"]:
                if not (self._faults or self._set_ups):
                    self._faults[name] = Fault(f"A failure outside the tests:\n{failures}")
            elif entry.get("status") == "RUN":
                seen = followed.get(name, [])[uses[name] :]
                uses[name] += 1
                if result := self._reconciled(name, entry, failures, seen[0] if seen else None):
                    yield result

    def _reconciled(
        self, name: str, entry: dict[str, Any], failures: str, seen: Ended | None
    ) -> Ended | None:
        outcome = Outcome.SKIPPED if entry.get("result") == "SKIPPED" else Outcome.PASSED
        outcome = Outcome.FAILED if "failures" in entry else outcome
        duration_s = float(entry.get("time", "0s").removesuffix("s"))
        if seen and (seen.outcome is outcome or seen.log):
            return seen._replace(duration_s=duration_s)
        if outcome is Outcome.FAILED:
            return Ended(name, outcome, failures[:MESSAGE_LIMIT_BYTES], duration_s)
        # After a skip in the global set-up, the report passes tests that never started.
        if _TIME_ZERO.match(entry.get("timestamp", "")):
            return self._overruled(name, Outcome.NOT_RUN)
        return self._overruled(name, outcome) or Ended(name, outcome, "", duration_s)


def _set_up_of(group: str) -> str:
    return f"in the set-up of {group}"


def _group(name: str) -> str:
    return name.partition(".")[0]


def _text(bytes_as_text: str) -> str:
    return bytes_as_text.encode("latin-1", "replace").decode(errors="replace")


def _failure_text(log: bytes) -> str | None:
    """From the first failed assertion's file and line onwards."""
    if found := _FAILURE.search(log):
        line = max(log.rfind(b"\n", 0, found.start()) + 1, found.start() - MESSAGE_LIMIT_BYTES // 4)
        return opening(log[line:])
    return None


def _skip_reason(log: bytes) -> str | None:
    if found := _SKIP.search(log):
        # gtest prints the reason of a global skip twice.
        return "\n".join(dict.fromkeys(opening(log[found.end() :]).splitlines()))
    return None
