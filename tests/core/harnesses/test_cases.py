import pytest

from testrack.core.harnesses.cases import named_after, with_cases
from testrack.core.harnesses.output import CASE_LIMIT, OutputScanner
from testrack.core.job_file.job import Cases
from testrack.core.outcomes import Outcome
from testrack.core.wire.events import Attempt
from testrack.core.wire.programs import ProgramSetup

PASSED = Attempt(test="bench", outcome=Outcome.PASSED)


def read(text, cases, **keys):
    scanner = OutputScanner(ProgramSetup(**keys), Cases(**cases))
    scanner.feed(text.encode())
    scanner.judge(PASSED)
    return named_after("bench", scanner.rows)


def table(text):
    return read(text, {"pattern": r"^(?P<name>.+?) +(?P<time>[\d.]+ [μm]s) +(?P<status>\w+)$"})


def test_rows_become_cases_with_times_in_microseconds():
    cases = table("name time\r\nadd  12.5 μs Passed\r\nmul 2 ms SKIPPED\r\ndiv 1 µs EXPLODED")
    assert [(case.test, case.case_of, case.outcome, case.metrics["time"]) for case in cases] == [
        ("bench/add", "bench", Outcome.PASSED, 12.5),
        ("bench/mul", "bench", Outcome.SKIPPED, 2000),
        ("bench/div", "bench", Outcome.FAILED, 1),
    ]


def test_equal_names_are_numbered():
    cases = table("a 1 ms OK\na #2 1 ms OK\na 1 ms FAILED\n")
    assert [case.test for case in cases] == ["bench/a", "bench/a #2", "bench/a #3"]


@pytest.mark.parametrize(
    ("text", "outcome", "words"),
    [
        ("a 1 ms OK\nb 1 ms SKIP\n", Outcome.PASSED, ""),
        ("a 1 ms OK\nb 1 ms FAILED\n", Outcome.FAILED, "bench/b"),
        ("a 1 ms SKIPPED\n", Outcome.SKIPPED, "Every case"),
        ("no table\n", Outcome.FAILED, "no case"),
    ],
)
def test_the_cases_decide_for_a_command_that_exits_with_0(text, outcome, words):
    attempt = with_cases(PASSED, table(text))
    assert attempt.outcome is outcome
    assert words in attempt.message


def test_too_many_cases_fail_rather_than_vanish():
    assert "more than" in with_cases(PASSED, [PASSED] * (CASE_LIMIT + 1)).message


def test_colors_change_no_row():
    (case,) = table("add 1 ms \x1b[1;32mOK\x1b[0m\n")
    assert (case.test, case.outcome) == ("bench/add", Outcome.PASSED)


def test_statuses_can_be_mapped_and_others_still_fail():
    cases = {
        "pattern": r"(?P<name>\w+): (?P<status>.*)",
        "statuses": {"Not Supported*": "skipped", "ok": "FAILED"},
    }
    found = read("a: not supported [Vulkan0]\nb: OK\nc: pass\nd: unsupported\n", cases)
    assert [case.outcome for case in found] == ["skipped", "failed", "passed", "failed"]


def test_a_row_without_a_status_passes():
    (case,) = read("| pp512 | 31.5 |\n", {"pattern": r"\| (?P<name>\w+) \| (?P<speed>[\d.]+)"})
    assert (case.outcome, case.metrics) == (Outcome.PASSED, {"speed": 31.5})


JSON_LINES = """loading
{"n": 8, "op": {"name": "add"}, "ts": 1.5, "ok": true}
{"n": 9, "ts": 2, "ok": false}
{"x": 1}"""


def test_each_line_of_json_is_a_case_with_its_numbers():
    assert [
        (case.test, case.outcome, case.metrics) for case in read(JSON_LINES, {"json_name": ["n", "op.name"]})
    ] == [
        ("bench/n=8,op.name=add", Outcome.PASSED, {"ts": 1.5}),
        ("bench/n=9", Outcome.PASSED, {"ts": 2}),
    ]


def test_no_object_of_a_line_is_lost():
    line = '[{"n": 1, "s": "ok"}, {"n": 2, "s": "bad"}]{"n": 3, "s'
    found = read(line, {"json_name": "n", "json_status": "s"})
    assert [case.outcome for case in found] == ["passed", "failed", "failed"]


def test_a_line_of_json_can_have_a_status_and_the_suites_metrics():
    cases = {"json_name": "n", "json_status": "ok", "statuses": {"true": "passed"}}
    found = read(JSON_LINES + '\n{"n": 10, "ts": ', cases, metrics={"speed": {"json_key": "ts"}})
    assert [(case.test, case.outcome, case.metrics) for case in found] == [
        ("bench/8", Outcome.PASSED, {"speed": 1.5}),
        ("bench/9", Outcome.FAILED, {"speed": 2}),
        ("bench/a line that is not whole JSON", Outcome.FAILED, {}),
    ]
