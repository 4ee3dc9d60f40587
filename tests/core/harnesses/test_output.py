import tracemalloc

import pytest

from testrack.core.harnesses.output import OutputScanner
from testrack.core.outcomes import Cause, Outcome
from testrack.core.wire.events import Attempt
from testrack.core.wire.programs import ProgramSetup


def judged(chunks, outcome=Outcome.PASSED, **keys):
    scanner = OutputScanner(ProgramSetup(**keys))
    for chunk in chunks:
        scanner.feed(chunk)
    return scanner.judge(Attempt(test="t", outcome=outcome))


def test_any_split_of_the_output_gives_the_same_result():
    output = "\ufeffTest_result: PASS\r\n\r\n".encode() + b"\xff\0\n" + "took 12.5 µs".encode()
    keys = {"output": {"require": ["^Test_result: PASS$"]}, "metrics": {"time": {"pattern": r"(\S+) μs"}}}
    for cut in range(len(output)):
        attempt = judged([output[:cut], output[cut:]], **keys)
        assert (attempt.outcome, attempt.metrics) == (Outcome.PASSED, {"time": 12.5})


def test_broken_rules_are_named():
    attempt = judged(
        [b"a Validation Error: 1\nValidation Error: 2\n"],
        output={"require": ["PASS"], "forbid": ["Val.*Error"]},
    )
    assert attempt.outcome is Outcome.FAILED
    assert attempt.message.splitlines() == [
        "The output matches the forbidden pattern Val.*Error: a Validation Error: 1",
        "No line of output matches the required pattern: PASS",
    ]


def test_a_skip_need_not_print_what_is_required():
    assert judged([], Outcome.SKIPPED, output={"require": ["PASS"]}).outcome is Outcome.SKIPPED


def test_an_endless_line_is_searched_in_flat_memory():
    filler = [b"x" * 100_000] * 200
    judged([], output={"forbid": ["BAD"]})
    tracemalloc.start()
    attempt = judged([*filler, filler[0] + b"BA", b"D", *filler], output={"forbid": ["BAD"]})
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert attempt.outcome is Outcome.FAILED
    assert peak_bytes < 2 << 20


def test_a_sanitizer_report_fails_a_pass_without_any_rule():
    attempt = judged([b"a.cpp:3:9: runtime er", b"ror: division by zero\n"])
    assert (attempt.outcome, attempt.cause) == (Outcome.FAILED, Cause.SANITIZER)


def test_json_metrics_come_from_the_last_line_with_the_prefix():
    output = (
        b'I PyTorchObserver {"t": {"ms": 1}}\nI PyTorchObserver {"t": {"ms": 2.5}}\nother {"t": {"ms": 9}}\n'
    )
    metrics = {"time": {"json_key": "t.ms", "prefix": "PyTorchObserver"}}
    assert judged([output], metrics=metrics).metrics == {"time": 2.5}


@pytest.mark.parametrize(
    "value",
    ["NaN", "1e999", "true", "null", "[1]", '"x"', "9" * 400, "[" * 5000, ""],
    ids=lambda text: text[:5],
)
def test_only_finite_numbers_are_metrics(value):
    assert judged([f'{{"ms": {value}}}\n'.encode()], metrics={"time": {"json_key": "ms"}}).metrics == {}


def test_patterns_see_the_text_that_people_see():
    colored = [b"MUL: \x1b[1;31mFAIL\x1b[0m\n"]
    assert judged(colored, output={"forbid": ": FAIL$"}).outcome is Outcome.FAILED
    assert judged(colored, output={"require": [": FAIL$", r"\x1b\[1;31m"]}).outcome is Outcome.PASSED
