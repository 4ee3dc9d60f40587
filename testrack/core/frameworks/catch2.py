"""Catch2, versions 2 and 3."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from testrack.core.frameworks.framework import (
    REPORT,
    Ask,
    Case,
    CaseSelection,
    Ended,
    Framework,
    StartOptions,
    sharing,
    with_namesakes,
)
from testrack.core.frameworks.printed_lists import printed_lines
from testrack.core.frameworks.xml_reporter import Tag, XmlParser, destination, folded, judged, unescaped
from testrack.core.outcomes import Outcome

_OVERRULED = re.compile(r"-a|--abort|-l|--list-[\w-]+")
_OVERRULED_WITH_VALUE = re.compile(
    r"(?:-[rodvx]|--(?:reporter|out|order|verbosity|durations|abortx|shard-\w+))([=:].*)?"
)
_FILE_OF_NAMES = re.compile(r"(?:-f|--input-file)([=:].*)?")
_LISTED = re.compile(rb"<TestCase>\s*<Name(?:/>|>(.*?)</Name>).*?<Tags(?:/>|>(.*?)</Tags>)", re.DOTALL)
_MOST_IN_A_PROCESS = 500
"""Catch2 compares every test with every name that it is given."""
_FAILED_STATUSES = (0, 1, 42)
_ALL_SKIPPED_STATUSES = (0, 1, 4)
"""A `main` may turn any other status than 0 into 1."""
_NONE_RAN_STATUSES = (0, 2)


class _Test(NamedTuple):
    name: str
    tags: frozenset[str] | None = None
    """Version 2 does not list them with the names, which it requires to differ."""


def _list(settings: StartOptions, ask: Ask) -> list[Case] | None:
    if not (tests := _tests(settings, ask)):
        return None if tests is None else []
    everything = tests
    # A name also selects the tests that are hidden, or that the suite's tags leave out.
    if any(test.tags is not None or _has_wildcard(test) for test in tests):
        everything = _tests(StartOptions([*settings.args, ",*"], settings.env), ask) or tests
    spelled: dict[bytes, list[_Test]] = defaultdict(list)
    for test in everything:
        spelled[folded(test.name)].append(test)
    return with_namesakes(
        Case(test.name, _address(test, everything if _has_wildcard(test) else spelled[folded(test.name)]))
        for test in tests
    )


def _tests(settings: StartOptions, ask: Ask) -> list[_Test] | None:
    answer = ask(_with(settings, "--list-tests", "--reporter", "xml", "--out", REPORT))
    if b"<MatchingTests" in answer.report:
        return [
            _Test(unescaped(name).strip(), frozenset(re.findall(r"\[(.*?)\]", unescaped(tags.lower()))))
            for name, tags in _LISTED.findall(answer.report)
        ]
    if not re.search(rb"(?:All available|Matching) test cases:", answer.output):
        return None
    listing = _with(settings, "--list-test-names-only")
    lines = printed_lines(ask, listing, StartOptions([*_options(listing.args), "[Testrack]"], listing.env))
    return [_Test(re.sub(r'^"(#.*)"$', r"\1", line).strip()) for line in lines]


def _has_wildcard(test: _Test) -> bool:
    """A star at either end is one, and cannot be escaped."""
    return test.name.strip("*") != test.name


def _address(test: _Test, others: Iterable[_Test]) -> str:
    """Its name and tags, without the names or tags of the others that its name selects."""
    rivals = [other for other in others if other != test and _selects(test.name, other.name)]
    if not rivals:
        return ""
    own = test.tags or frozenset()
    words = {f"[{_escaped(tag)}]" for tag in own}
    for rival in rivals:
        if _selects(rival.name, test.name):
            words |= {f"~[{_escaped(tag)}]" for tag in rival.tags or () if tag not in own}
        else:
            words.add(f"~{_quoted(rival.name)}")
    return "".join([_quoted(test.name), *sorted(words)])


def _selects(spec: str, name: str) -> bool:
    pattern = re.sub(rb"^\\\*|\\\*$", b".*", re.escape(folded(spec)))
    return re.fullmatch(pattern, folded(name), re.DOTALL) is not None


def _quoted(name: str) -> str:
    # Catch2 would take a leading "exclude:" as a negation, in quotes too.
    return '"' + _escaped(re.sub("^exclude:", "Exclude:", name)) + '"'


def _escaped(text: str) -> str:
    return re.sub(r'[\\",\[\]~]', r"\\\g<0>", text)


def _select(settings: StartOptions, cases: Sequence[Case]) -> CaseSelection:
    cases = sharing(cases[:_MOST_IN_A_PROCESS], lambda case: _quoted(case.name))
    specs = [case.address or _quoted(case.name) for case in cases]
    flags = ["--reporter", "xml", "--out", destination(cases), "--durations", "yes"]
    # A pattern in the suite's arguments is joined to the first of ours, which it then cannot widen.
    chosen = _with(
        StartOptions(_options(settings.args), settings.env), *flags, specs[0], ",".join(["", *specs])
    )
    return CaseSelection(cases, chosen, is_live=len(cases) > 1)


def _options(args: Sequence[str]) -> list[str]:
    """Without what plainly chose the tests to list. Any other word may be meant for the program's `main`."""
    args = list(_without(_FILE_OF_NAMES, args))
    return [
        arg
        for before, arg in zip(["", *args], args, strict=False)
        if not arg.startswith(("[", "~")) and ("," not in arg or "-" in (before[:1], arg[:1]))
    ]


def _with(settings: StartOptions, *flags: str) -> StartOptions:
    """Without what would hide, drop or reorder tests."""
    args = (arg for arg in _without(_OVERRULED_WITH_VALUE, settings.args) if not _OVERRULED.fullmatch(arg))
    return StartOptions([*args, "--order", "decl", *flags], settings.env)


def _without(option: re.Pattern[str], args: Sequence[str]) -> Iterator[str]:
    """The option's value is its first group, or else the next argument."""
    rest = iter(args)
    for arg in rest:
        if not (found := option.fullmatch(arg)):
            yield arg
        elif not found[1]:
            next(rest, None)


class _Parser(XmlParser):
    def ended(self, test: Tag, result: Tag, remarks: str) -> Ended:
        ended = judged(
            test.attributes.get("name", ""),
            success=result.attributes.get("success") == "true",
            may_fail=bool(re.search(r"\[!(?:mayfail|shouldfail)\]", test.attributes.get("tags", ""))),
            remarks=remarks,
            seconds=result.attributes.get("durationInSeconds"),
        )
        if ended.outcome is Outcome.PASSED and result.attributes.get("skips", "0") != "0":
            return ended._replace(outcome=Outcome.SKIPPED, message=remarks.rpartition("Skip:\n")[2])
        return ended

    def statuses(self) -> Collection[int]:
        outcomes = {each.outcome for each in self.results}
        if Outcome.FAILED in outcomes:  # In older versions, the status counts the failed assertions.
            failures = self.totals.get("OverallResults", {}).get("failures", "")
            return (*_FAILED_STATUSES, min(int(failures), 255) if failures.isdecimal() else 1)
        if not outcomes:
            return _NONE_RAN_STATUSES
        return _ALL_SKIPPED_STATUSES if outcomes == {Outcome.SKIPPED} else (0,)


FRAMEWORK = Framework(
    title="Catch2",
    marks=(b"_ZN5Catch7AutoReg", b"list all/matching test cases"),
    list=_list,
    select=_select,
    parse=_Parser,
    prints_markup=True,
)
