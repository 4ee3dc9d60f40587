"""One <testcase> of a JUnit file, as gtest, Catch2, doctest, CTest, pytest and Surefire write it."""

import re
from collections import Counter
from collections.abc import Collection
from xml.etree.ElementTree import Element

from testrack.core.harnesses.metrics import number
from testrack.core.log import MESSAGE_LIMIT_BYTES, CappedLog, last_lines
from testrack.core.outcomes import Outcome
from testrack.core.wire.events import Attempt

FAULTS = ("failure", "error")
OUTPUT = ("system-out", "system-err")
_FLAKES = ("flakyFailure", "flakyError")
_RERUNS = (*_FLAKES, "rerunFailure", "rerunError")
"""Surefire's further executions of a case that failed."""
_TELLING = (*FAULTS, *_RERUNS, "skipped")
_KNOWN = {*_TELLING, *OUTPUT, "stackTrace", "properties", "property"}
_STATES = {
    **dict.fromkeys(("", "run", "completed", "passed", "pass", "success", "ok"), Outcome.PASSED),
    **dict.fromkeys(("notrun", "disabled", "suppressed", "skipped", "skip", "ignored"), Outcome.SKIPPED),
    **dict.fromkeys(("fail", "failed", "failure", "error"), Outcome.FAILED),
}
_MAY_FAIL = "skipped[@message='TEST_CASE tagged with !mayfail']"
"""Catch2 puts this before the failures of a case that is tagged [!mayfail] or [!shouldfail]."""
_EPOCH = re.compile(r"19(?:69-12-31|70-01-01)T\d\d:\d[05]:00\.000")
"""Time zero, in any zone. gtest calls a case completed if a global set-up skipped, but gives it no start."""


def attempt_of(case: Element, *, by_assertion: bool) -> Attempt:
    """With `by_assertion`, a message such as "false" tells no failure from another, so its text joins it."""
    log = CappedLog()
    for part in case.iter():
        if part.tag in (*_TELLING, *OUTPUT, "stackTrace") and part.text and part.text.strip():
            log.write(f"{part.text}\n".encode())
    outcome, remark = _outcome(case)
    said = (words_of(part, whole=by_assertion) for part in case.iter() if part.tag in _TELLING)
    message = "\n".join(filter(None, dict.fromkeys((remark, *said))))
    if outcome is Outcome.FAILED and (_is_from_ctest(case) or not message):
        message = f"{message}\n{last_lines(log.value())}".strip() or "The report gives no reason."
    return Attempt(
        test=".".join(filter(None, (case.get("classname"), case.get("name")))),
        outcome=outcome,
        message=message[:MESSAGE_LIMIT_BYTES],
        duration_s=max(0, number(case.get("time", "")) or 0),
        log=log.value(),
    )


def counts_of(case: Element, outcome: Outcome) -> Counter[str]:
    """The most that the case can add to its suite's totals."""
    tags = Counter(part.tag for part in case.iter())
    reruns = sum(tags[tag] for tag in _RERUNS)
    faults = 0 if case.find(_MAY_FAIL) is not None else sum(tags[tag] for tag in FAULTS)
    return Counter(
        tests=1 + reruns,
        failures=max(faults + reruns, outcome is Outcome.FAILED),
        skipped=max(tags["skipped"], outcome is Outcome.SKIPPED),
    )


def words_of(part: Element, *, whole: bool = False) -> str:
    message, text = part.get("message", "").strip(), "".join(part.itertext()).strip()
    if not whole:
        return message or text
    return text if message in text else f"{message}\n{text}".strip()


def strays_in(parent: Element, known: Collection[str], apart: Collection[str] = ()) -> str:
    """Names the elements that are not `known`, and any loose text. Children `apart` are not looked into."""
    tags = (part.tag for child in parent if child.tag not in apart for part in child.iter())
    strays = [f"<{tag[:80]}>" for tag in dict.fromkeys(tags) if tag not in known][:5]
    if loose := "".join(filter(None, (parent.text, *(child.tail for child in parent)))).strip():
        strays.append(f"the text {loose[:80]!r}")
    return ", ".join(strays)


def _outcome(case: Element) -> tuple[Outcome, str]:
    """With a remark, if the case's own words do not explain it."""
    states = {key: case.get(key, "").strip().lower() for key in ("status", "result")}
    unknown = [f'{key}="{state[:80]}"' for key, state in states.items() if state not in _STATES]
    if strays := ", ".join(filter(None, (*unknown, strays_in(case, _KNOWN)))):
        return Outcome.FAILED, f"Testrack does not know {strays} in a JUnit case, so it is no pass."
    stated = {_STATES[state] for state in states.values()}
    tags = {part.tag for part in case.iter() if not _is_warning(part)}
    if case.find(_MAY_FAIL) is not None and Outcome.FAILED not in stated:
        return Outcome.SKIPPED, "It failed as expected."
    if not tags.isdisjoint(_FLAKES):
        return Outcome.FAILED, "It is flaky: it failed, and passed when it was run again."
    if Outcome.FAILED in stated or not tags.isdisjoint((*FAULTS, *_RERUNS)):
        return Outcome.FAILED, ""
    if _is_from_ctest(case) and states["status"] == "notrun" and _could_not_start(case):
        return Outcome.FAILED, "CTest could not run it."
    if Outcome.SKIPPED in stated or "skipped" in tags:
        return Outcome.SKIPPED, ""
    if states["result"] and _EPOCH.match(case.get("timestamp", "")):
        return Outcome.SKIPPED, "It never started."
    return Outcome.PASSED, ""


def _is_warning(part: Element) -> bool:
    """doctest writes its WARN assertions as failures, though they fail nothing."""
    kind = part.get("type", "")
    pattern = r"WARN(?:_(?:FALSE|EQ|NE|[GL][TE]|UNARY|THROWS|NOTHROW)\w*)?"
    return part.tag == "failure" and bool(re.fullmatch(pattern, kind)) and f"{kind}(" in (part.text or "")


def _is_from_ctest(case: Element) -> bool:
    return "status" in case.attrib and case.get("classname", "") == case.get("name")


def _could_not_start(case: Element) -> bool:
    """CTest fails a test that lacks its program, files or fixture, yet writes it as skipped."""
    return any(not part.get("message", "").startswith("SKIP_") for part in case.iter("skipped"))
