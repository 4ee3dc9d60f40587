"""What only Catch2 3 has: namesakes with other tags, and tags that are written in pieces."""

import re

import pytest

from testrack.core.frameworks.catch2 import FRAMEWORK
from testrack.core.frameworks.framework import Account, Case, ListOutput, Muddled, StartOptions

TESTS = [("add", "[cpu]"), ("add", "[gpu]"), ("mul", "[.][gpu]"), ("mul", "[gpu]"), ("div", "[gpu]")]
REPORT = b"""<Catch2TestRun name="t">
  <TestCase name="one" tags="[gpu]">
    <OverallResult success="true" skips="0"/>
  </TestCase>
  <TestCase name="two" tags="[gpu]">
    <OverallResult success="true" skips="0"/>
  </TestCase>
</Catch2TestRun>
"""


def test_a_namesake_that_was_not_listed_is_not_selected():
    def ask(settings):
        tests = TESTS if ",*" in settings.args else [test for test in TESTS if test[1] == "[gpu]"]
        entries = (f"<TestCase><Name>{name}</Name><Tags>{tags}</Tags></TestCase>" for name, tags in tests)
        return ListOutput(b"", f"<MatchingTests>{''.join(entries)}</MatchingTests>".encode(), 0)

    assert FRAMEWORK.list(StartOptions(["[gpu]~[.]"], {}), ask) == [
        Case("add", '"add"[gpu]~[cpu]'),
        Case("mul", '"mul"[gpu]~[.]'),
        Case("div"),
    ]


@pytest.mark.parametrize("noise", [b"gpu: idle\n", b"."])
def test_a_torn_tag_changes_no_result_unnoticed(noise):
    selection = FRAMEWORK.select(StartOptions([], {}), [Case("one"), Case("two")])
    for cut in (found.start() for found in re.finditer(rb"\b", REPORT)):
        parser = FRAMEWORK.parse(selection)
        events = [*parser.feed(REPORT[:cut] + noise + REPORT[cut:]), *parser.finish(b"", 0)]
        results = [each[:2] for event in events if isinstance(event, Account) for each in event.results]
        is_muddled = any(isinstance(event, Muddled) for event in events)
        assert is_muddled or results == [("one", "passed"), ("two", "passed")], REPORT[:cut]


def test_the_output_is_the_same_wherever_a_read_ends():
    selection = FRAMEWORK.select(StartOptions([], {}), [Case("one"), Case("two")])
    for cut in range(len(REPORT)):
        parser = FRAMEWORK.parse(selection)
        events = [*parser.feed(REPORT[:cut]), *parser.feed(REPORT[cut:]), *parser.finish(b"", 0)]
        assert b"".join(event for event in events if isinstance(event, bytes)) == b"", REPORT[:cut]


@pytest.mark.parametrize("size", [(64 << 10) - 4, (128 << 10) - 4])
def test_a_long_line_after_a_test_is_passed_on_unchanged(size):
    parser = FRAMEWORK.parse(FRAMEWORK.select(StartOptions([], {}), [Case("one"), Case("two")]))
    first_test = b"".join(REPORT.partition(b"</TestCase>")[:2])
    events = [*parser.feed(first_test), *parser.feed(b"x" * size), *parser.finish(b"", 0)]
    assert b"".join(event for event in events if isinstance(event, bytes)) == b"x" * size
