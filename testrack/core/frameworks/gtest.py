"""GoogleTest: which tests a program has, and how to ask for exactly some."""

import re
from collections.abc import Iterator, Sequence

from testrack.core.frameworks.framework import (
    REPORT,
    Ask,
    Case,
    CaseSelection,
    Framework,
    StartOptions,
    sharing,
    with_namesakes,
)
from testrack.core.frameworks.gtest_markers import SENTINEL
from testrack.core.frameworks.gtest_parser import GtestParser, reported_tests
from testrack.core.frameworks.printed_lists import printed_lines

_METACHARACTER = re.compile(r"[*?:-]")
_DISABLED = re.compile(r"(?:^|[./])DISABLED_")
_DISABLED_TOO = re.compile(r"(?:--)?gtest_also_run_disabled_tests(?:$|=[^0f])", re.IGNORECASE)
_OWN_REPORT = re.compile(r"(?:--?)?gtest_output=", re.IGNORECASE)
_OVERRULED = re.compile(
    r"(?:--?)?gtest_(?:brief|color|fail_fast|list_tests|print_time|repeat|shuffle|shard_index|total_shards)\b",
    re.IGNORECASE,
)
_LISTED = re.compile(r"(?:(?P<group>\S+\.)|  (?P<test>\S.*?))(?:  # .*)?")
_JSON = f"--gtest_output=json:{REPORT}"


def is_disabled(name: str) -> bool:
    return _DISABLED.search(name) is not None


def _case(name: str) -> Case:
    """A filter cannot escape its metacharacters, so a name with one may select others too."""
    return Case(name, address=_METACHARACTER.sub("?", name) if _METACHARACTER.search(name) else "")


def _list(settings: StartOptions, ask: Ask) -> list[Case] | None:
    listing = _with(settings, "--gtest_list_tests", _JSON)
    answer = ask(listing)
    if (reported := reported_tests(answer.report)) is not None:
        names = [name for name, _ in reported]
    elif answer.status == 0:  # `main` may have sent the report elsewhere.
        nothing = _with(settings, "--gtest_list_tests", f"--gtest_filter={SENTINEL}")
        if not (names := list(_printed_names(printed_lines(ask, listing, nothing)))):
            return None
    else:
        return None
    disabled_too = _is_set(settings, _DISABLED_TOO)
    return with_namesakes(_case(name) for name in names if disabled_too or not is_disabled(name))


def _printed_names(lines: Sequence[str]) -> Iterator[str]:
    group = None
    for found in filter(None, map(_LISTED.fullmatch, lines)):
        group = found["group"] or group
        if group and found["test"]:
            yield group + found["test"]


def _select(settings: StartOptions, cases: Sequence[Case]) -> CaseSelection:
    cases = sharing(cases, lambda case: case.name)
    flags = ["--gtest_filter=" + ":".join([SENTINEL, *(case.address or case.name for case in cases)])]
    flags += ["--gtest_color=yes"]
    if len(cases) == 1:  # Markers of another form than those that the test may have imitated.
        flags += ["--gtest_print_time=0"]
    if not _is_set(settings, _OWN_REPORT):
        flags += [_JSON]
    args, env = _with(settings, *flags)
    env = {**env, "TEST_PREMATURE_EXIT_FILE": f"{REPORT}.unfinished"}
    return CaseSelection(cases, StartOptions(args, env))


def _with(settings: StartOptions, *flags: str) -> StartOptions:
    """Without what would hide, drop, repeat or reorder tests."""
    args = [arg for arg in settings.args if not _OVERRULED.match(arg)]
    env = {name: value for name, value in settings.env.items() if not _OVERRULED.match(name)}
    return StartOptions([*args, *flags], env)


def _is_set(settings: StartOptions, flag: re.Pattern[str]) -> bool:
    variables = (f"{name}={value}" for name, value in settings.env.items())
    return any(flag.match(word) for word in (*settings.args, *variables))


FRAMEWORK = Framework(
    title="GoogleTest",
    marks=(
        b"_ZN7testing8UnitTest3RunEv",
        b"_ZN7testing8internal23MakeAndRegisterTestInfo",
        b"GTEST_SHARD_INDEX",
    ),
    list=_list,
    select=_select,
    parse=GtestParser,
    flushes_output=True,
)
