"""The reader, on real output that is split and cut anywhere."""

import subprocess
import tracemalloc
from functools import partial
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.harnesses.gtest import Ran, Reader
from jobs.harnesses.gtest_selection import filter_flag
from jobs.harnesses.output import OutputScanner
from jobs.log import LOG_LIMIT_BYTES
from jobs.outcomes import Outcome
from jobs.spec.job import Suite
from jobs.wire.events import Attempt, Trouble

SOURCE = Path(__file__).parents[2] / "device_agent/execution/misbehaving_test.cpp"
TESTS = {
    "Hooked.quiet": ("pass", Outcome.PASSED),
    "A.one": ("print,partial", Outcome.PASSED),
    "A.liar": ("forge,print,fail", Outcome.FAILED),
    "A.skips": ("skip", Outcome.SKIPPED),
    "A.three": ("bytes", Outcome.FAILED),
    "P/T.μs/0": ("fail", Outcome.FAILED),
    "P/T.μs/1": ("partial", Outcome.PASSED),
}
PASSES = {name for name, (_, outcome) in TESTS.items() if outcome is Outcome.PASSED}

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
new_reader = partial(Reader, list(TESTS), partial(OutputScanner, Suite(gtest="t")))


@pytest.fixture(scope="module", params=["yes", "no"], ids=["colored", "plain"])
def output(request, compile_cpp):
    script = ";".join(f"{name}={actions}" for name, (actions, _) in TESTS.items())
    argv = [
        compile_cpp(SOURCE, "-lgtest", "-pthread"),
        filter_flag(list(TESTS)),
        f"--gtest_color={request.param}",
    ]
    env = {"TESTS": script, "AT_START": "imitate", "SUITE_SET_UP": "print"}
    return subprocess.run(argv, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=60).stdout


def read(pieces, status, *, premature):
    reader = new_reader()
    events = [ran for piece in pieces for ran in reader.feed(piece)]
    if reader.in_test:
        events.append(reader.interrupt(Outcome.CRASHED, "It ended."))
    else:
        events += reader.finish(status, premature=premature)
    return [event.attempt if isinstance(event, Ran) else event for event in events]


@seeded
@given(data=st.data())
def test_any_split_reads_the_same(output, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(output)), max_size=40)))
    pieces = [output[start:end] for start, end in pairwise([0, *cuts, len(output)])]
    assert read(pieces, 1, premature=False) == read([output], 1, premature=False)


def test_a_byte_at_a_time_gives_each_test_its_outcome(output):
    attempts = read([bytes([byte]) for byte in output], 1, premature=False)
    assert [(each.test, each.outcome) for each in attempts] == [(name, TESTS[name][1]) for name in TESTS]


@pytest.mark.parametrize("status", [0, 139, None])
def test_no_truncation_gives_a_false_pass_or_a_clean_run(output, status):
    for length in range(len(output)):
        events = read([output[:length]], status, premature=True)
        attempts = [event for event in events if isinstance(event, Attempt)]
        passed = {attempt.test for attempt in attempts if attempt.outcome is Outcome.PASSED}
        assert passed <= PASSES
        assert all(f"{test} (".encode() in output[:length].rpartition(b"Note: ")[2] for test in passed)
        assert len({attempt.test for attempt in attempts}) == len(attempts) > 0
        assert any(isinstance(event, Trouble) or event.outcome is Outcome.CRASHED for event in events)


@seeded
@given(data=st.data())
def test_lines_in_any_order_never_raise_nor_give_a_test_two_attempts(output, data):
    lines = output.splitlines(keepends=True)
    start = data.draw(st.integers(0, len(lines)))
    rest = data.draw(st.lists(st.sampled_from(lines) | st.binary(max_size=8), max_size=60))
    names = [
        each.test for each in read(lines[:start] + rest, 0, premature=False) if isinstance(each, Attempt)
    ]
    assert len(set(names)) == len(names)
    assert set(names) <= TESTS.keys()


def test_a_line_without_end_leaves_memory_flat(output):
    reader = new_reader()
    list(reader.feed(output[: output.index(b"output of A.one", output.index(b"Hooked.quiet ("))]))
    tracemalloc.start()
    for _ in range(1024):
        assert not list(reader.feed(b"x" * 65536))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert reader.in_test
    assert peak_bytes < 4 * LOG_LIMIT_BYTES
