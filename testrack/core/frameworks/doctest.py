"""doctest."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from testrack.core.frameworks.framework import (
    REPORT,
    Ask,
    Case,
    CaseSelection,
    Ended,
    Framework,
    StartOptions,
    sharing,
)
from testrack.core.frameworks.xml_reporter import Tag, XmlParser, destination, folded, judged, split
from testrack.core.outcomes import Outcome

_FLAG = "--?(?:dt-)?(?:{})(?:=.*)?"
_OVERRULED = re.compile(
    _FLAG.format(
        "r|reporters|o|out|q|quiet|nss|no-skipped-summary|d|duration"
        "|ob|order-by|f|first|l|last|aa|abort-after|ltc|list-test-cases"
    )
)
_BY_NAME = re.compile(_FLAG.format("tc|test-case"))
_NO_SKIP = re.compile(_FLAG.format("ns|no-skip"))
_SKIPPED = "It is marked with doctest::skip()."


def _list(settings: StartOptions, ask: Ask) -> list[Case] | None:
    report = ask(_with(settings, "list-test-cases", "no-skip", f"out={REPORT}")).report
    tags = [item for item in split(report) if isinstance(item, Tag)]
    if not tags or tags[-1] != Tag("doctest", {}, opens=False, closes=True):
        return None
    may_skip = not any(map(_NO_SKIP.fullmatch, settings.args))
    tests = [
        (tag.attributes.get("name", ""), may_skip and tag.attributes.get("skipped") == "true")
        for tag in tags
        if tag.name == "TestCase" and tag.opens
    ]
    spellings = Counter(folded(name) for name, _ in tests)
    return [
        _addressed(index, tests)
        if spellings[folded(name)] > 1 or re.search("[*?]", _pattern(name))
        else Case(name)
        for index, (name, _) in enumerate(tests)
    ]


def _addressed(index: int, tests: Sequence[tuple[str, bool]]) -> Case:
    """Where a name selects several tests, the address is the test's number among those of them that run."""
    name, is_skipped = tests[index]
    pattern = folded(_pattern(name)).replace(b"[", b"[[]")
    selected = [place for place, (other, _) in enumerate(tests) if fnmatchcase(folded(other), pattern)]
    if selected == [index]:
        return Case(name)
    if is_skipped:
        return Case(name, skip=_SKIPPED)
    return Case(name, address=str(sum(place <= index and not tests[place][1] for place in selected)))


def _pattern(name: str) -> str:
    """A filter cannot escape its wildcards, and only some versions can escape a comma.

    The list spells out a byte that XML cannot hold.
    """
    return re.sub(r"[,\\]", "?", re.sub(r"\\x[0-9A-F]{2}", "*", name)) or "*"


def _select(settings: StartOptions, cases: Sequence[Case]) -> CaseSelection:
    cases = sharing(cases, lambda case: case.name)
    flags = ["test-case=" + ",".join(_pattern(case.name) for case in cases), f"out={destination(cases)}"]
    if number := cases[0].address:
        flags += [f"first={number}", f"last={number}", "case-sensitive=false"]
    unnamed = StartOptions([arg for arg in settings.args if not _BY_NAME.fullmatch(arg)], settings.env)
    return CaseSelection(cases, _with(unnamed, *flags, "duration", "abort-after=0"), is_live=len(cases) > 1)


def _with(settings: StartOptions, *flags: str) -> StartOptions:
    """Without what would hide, drop or reorder tests."""
    args = [arg for arg in settings.args if not _OVERRULED.fullmatch(arg)]
    return StartOptions(
        [*args, *(f"--dt-{flag}" for flag in ("reporters=xml", "order-by=file", *flags))], settings.env
    )


class _Parser(XmlParser):
    def passed_over(self, case: Case) -> Ended | None:
        """With an address, the test that was passed over may be another of that name."""
        return None if case.address else Ended(case.name, Outcome.SKIPPED, _SKIPPED, 0)

    def ended(self, test: Tag, result: Tag, remarks: str) -> Ended:
        return judged(
            test.attributes.get("name", ""),
            success=result.attributes.get("test_case_success") == "true",
            may_fail=not test.attributes.keys().isdisjoint({"may_fail", "should_fail"})
            or "expected_failures" in result.attributes,
            remarks=remarks,
            seconds=result.attributes.get("duration"),
        )

    def statuses(self) -> Collection[int]:
        return (0, 1) if any(each.outcome.is_failure for each in self.results) else (0,)


FRAMEWORK = Framework(
    title="doctest",
    marks=(b"_ZN7doctest6detail7regTest", b"[doctest] "),
    list=_list,
    select=_select,
    parse=_Parser,
    prints_markup=True,
)
