"""The parser, without a report, on real output that is split and cut anywhere."""

import re
import subprocess
import tracemalloc
from functools import partial
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testrack.core.frameworks.framework import Case, StartOptions
from testrack.core.frameworks.gtest import FRAMEWORK
from testrack.core.frameworks.gtest_markers import SENTINEL
from testrack.core.harnesses.output import OutputScanner
from testrack.core.harnesses.transcript import Transcript
from testrack.core.log import LOG_LIMIT_BYTES
from testrack.core.outcomes import Outcome
from testrack.core.wire.programs import ProgramSetup

SOURCE = Path(__file__).parents[2] / "agent/execution/misbehaving_test.cpp"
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

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
CASES = {name: Case(name) for name in TESTS}


@pytest.fixture(scope="module", params=["yes", "no"], ids=["colored", "plain"])
def output(request, compile_cpp):
    script = ";".join(f"{name}={actions}" for name, (actions, _) in TESTS.items())
    argv = [
        compile_cpp(SOURCE, "-lgtest", "-pthread"),
        f"--gtest_filter={SENTINEL}:{':'.join(TESTS)}",
        f"--gtest_color={request.param}",
    ]
    env = {"TESTS": script, "AT_START": "imitate", "SUITE_SET_UP": "print"}
    return subprocess.run(argv, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=60).stdout


def new_transcript():
    parser = FRAMEWORK.parse(FRAMEWORK.select(StartOptions([], {}), list(CASES.values())))
    return Transcript(parser, CASES, partial(OutputScanner, ProgramSetup()))


def read(pieces, report=b""):
    transcript = new_transcript()
    for piece in pieces:
        transcript.feed(piece)
    transcript.close(report, 1)
    return transcript


def results(transcript):
    return [
        (each.test, each.result.outcome, each.result.message, each.log.value()) for each in transcript.held
    ]


@seeded
@given(data=st.data())
def test_any_split_reads_the_same(output, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(output)), max_size=40)))
    pieces = [output[start:end] for start, end in pairwise([0, *cuts, len(output)])]
    assert results(read(pieces)) == results(read([output]))


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_byte_at_a_time_gives_each_test_its_outcome(output, line_end):
    transcript = read([bytes([byte]) for byte in output.replace(b"\n", line_end)])
    assert [each[:2] for each in results(transcript)] == [(name, TESTS[name][1]) for name in TESTS]
    assert 1 in transcript.account.statuses


@seeded
@given(data=st.data())
def test_a_thread_may_print_between_any_two_pieces_of_a_marker(output, data):
    noise = st.sampled_from([b"", b"", b"gpu: idle\n", b"\x1b[0;32mINFO\x1b[m ready\n", b"7 ms\n"])
    before, echo, rest = output.partition(b"Note: ")
    pieces = re.split(rb"((?<=\x1b\[0;3[12]m)|(?<=\] )|(?<=\x1b\[m)|(?= \(\d+ ms\)))", rest)
    transcript = read([before + echo, *(piece or data.draw(noise) for piece in pieces)])
    assert [each[:2] for each in results(transcript)] == [(name, TESTS[name][1]) for name in TESTS]


def test_no_truncation_gives_a_false_pass_or_an_account(output):
    for length in range(len(output)):
        transcript = read([output[:length]], report=b"0")
        passed = {test for test, outcome, *_ in results(transcript) if outcome is Outcome.PASSED}
        # A test's imitation of its own result stands until the real one comes; the loop doubts it.
        assert passed - {transcript.last and transcript.last.test} <= PASSES
        assert transcript.account is None


@seeded
@given(data=st.data())
def test_lines_in_any_order_never_raise_nor_give_a_test_two_results(output, data):
    lines = output.splitlines(keepends=True)
    start = data.draw(st.integers(0, len(lines)))
    rest = data.draw(st.lists(st.sampled_from(lines) | st.binary(max_size=8), max_size=60))
    names = [test for test, *_ in results(read(lines[:start] + rest))]
    assert len(set(names)) == len(names)
    assert set(names) <= TESTS.keys()


def test_a_line_without_end_leaves_memory_flat(output):
    transcript = new_transcript()
    transcript.feed(output[: output.index(b"output of A.one", output.index(b"Hooked.quiet ("))])
    tracemalloc.start()
    for _ in range(256):
        transcript.feed(b"x" * 65536)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert transcript.open.test == "A.one"
    assert peak_bytes < 4 * LOG_LIMIT_BYTES
