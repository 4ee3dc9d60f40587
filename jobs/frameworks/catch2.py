"""Catch2, versions 2 and 3."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from jobs.frameworks.framework import (
    REPORT,
    Ask,
    Case,
    Ended,
    Framework,
    Selection,
    Settings,
    lines_without_noise,
    sharing,
    with_namesakes,
)
from jobs.frameworks.xml_reporter import Tag, XmlParser, destination, judged, unescaped
from jobs.outcomes import Outcome

_OVERRULED = re.compile(r"-a|--abort|-l|--list-[\w-]+")
_OVERRULED_WITH_VALUE = re.compile(r"(-[rodx]|--(?:reporter|out|order|durations|abortx|shard-\w+))([=:].*)?")
_LISTED = re.compile(rb"<TestCase>\s*<Name(?:/>|>(.*?)</Name>)", re.DOTALL)
_MOST_IN_A_PROCESS = 500
"""Catch2 compares every test with every name that it is given."""
_FAILED_STATUSES = (0, 1, 42)
_ALL_SKIPPED_STATUS, _NONE_RAN_STATUS = 4, 2


def _list(settings: Settings, ask: Ask) -> list[Case] | None:
    answer = ask(_with(settings, "--list-tests", "--reporter", "xml", "--out", REPORT))
    if b"<MatchingTests" in answer.report:
        names = [unescaped(name).strip() for name in _LISTED.findall(answer.report)]
    elif re.search(rb"(?:All available|Matching) test cases:", answer.output):  # Version 2 has only text.
        listing = _with(settings, "--list-test-names-only")
        nothing = Settings([*_options(listing.args), "[Testrack]"], listing.env)
        if (lines := lines_without_noise(ask, listing, nothing)) is None:
            return None
        names = [re.sub(r'^"(#.*)"$', r"\1", line).strip() for line in lines]
    else:
        return None
    spellings = Counter(name.lower() for name in set(names))
    is_unclear = (name for name in names if name.strip("*") != name or spellings[name.lower()] > 1)
    addresses = {name: _address(name, names) for name in is_unclear}
    return with_namesakes(Case(name, addresses.get(name, "")) for name in names)


def _address(name: str, names: Sequence[str]) -> str:
    """Names match in any letter case, and a star at either end is a wildcard that cannot be escaped."""
    others = (other for other in dict.fromkeys(names) if _selects(name, other) and not _selects(other, name))
    return "~".join(map(_quoted, (name, *others)))


def _selects(spec: str, name: str) -> bool:
    pattern = re.sub(r"^\\\*|\\\*$", ".*", re.escape(spec))
    return re.fullmatch(pattern, name, re.IGNORECASE | re.DOTALL) is not None


def _quoted(name: str) -> str:
    # Catch2 would take a leading "exclude:" as a negation, in quotes too.
    return '"' + re.sub(r'[\\",\[\]~]', r"\\\g<0>", re.sub("^exclude:", "Exclude:", name)) + '"'


def _select(settings: Settings, cases: Sequence[Case]) -> Selection:
    cases = sharing(cases[:_MOST_IN_A_PROCESS], lambda case: _quoted(case.name))
    spec = ",".join(case.address or _quoted(case.name) for case in cases)
    options = _options(settings.args)
    if cases[0].address and len(options) == len(settings.args):
        spec += "~[.]"
    flags = ["--reporter", "xml", "--out", destination(cases), "--durations", "yes", f",{spec}"]
    chosen = _with(Settings(options, settings.env), *flags)
    return Selection(cases, chosen, is_live=len(cases) > 1)


def _options(args: Sequence[str]) -> list[str]:
    """Without the tags that chose what to list."""
    return [arg for arg in args if not arg.startswith(("[", "~"))]


def _with(settings: Settings, *flags: str) -> Settings:
    return Settings([*_harmless(iter(settings.args)), "--order", "decl", *flags], settings.env)


def _harmless(args: Iterator[str]) -> Iterator[str]:
    """Without what would hide, drop or reorder tests."""
    for arg in args:
        if found := _OVERRULED_WITH_VALUE.fullmatch(arg):
            if not found[2]:
                next(args, None)
        elif not _OVERRULED.fullmatch(arg):
            yield arg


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
            return (0, _NONE_RAN_STATUS)
        return (0, _ALL_SKIPPED_STATUS) if outcomes == {Outcome.SKIPPED} else (0,)


FRAMEWORK = Framework(
    title="Catch2",
    marks=(b"_ZN5Catch7AutoReg", b"list all/matching test cases"),
    list=_list,
    select=_select,
    parse=_Parser,
)
