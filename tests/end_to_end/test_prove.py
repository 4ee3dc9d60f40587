"""`testrack prove`. The base has `fixed=no`, and the working tree the fix and a new test."""

import pytest

from tests.end_to_end.scripted import PRELUDE, ask, project

SUITES = {"guard": {"build": "lib", "command": ["sh", "tests/guard.sh"], "files": "tests"}}


def prove(desk, test, *words, base="fixed=no", **options):
    project(desk, SUITES, base)
    desk.write("tests/old.sh", "")
    desk.commit("Base")
    desk.write("lib.sh", "fixed=yes")
    desk.write("tests/guard.sh", PRELUDE + test)
    return ask(desk, "prove", "--base", "main", *(words or ("--test", "guard")), **options)


def test_a_fix_is_proven_on_the_one_gpu_that_needs_it(desk):
    test = '[ $fixed = yes ] || env | grep -qi "^VK.*swiftshader"'
    answer = prove(desk, test, virtual="swiftshader=1,lavapipe=1").expect(0).report["answer"]
    assert (answer["ending"], answer["kept"], answer["taken_out"]) == (
        "proven",
        ["tests/guard.sh"],
        ["lib.sh"],
    )
    without = {each["driver"]: each["without_fix"]["conduct"] for each in answer["tests"]}
    assert without == {"swiftshader": "passes", "lavapipe": "fails"}


@pytest.mark.parametrize(
    ("ending", "said", "test", "base", "words"),
    [
        ("passes_both_ways", "passes both ways", "[ $fixed = yes ]", "", "--test guard --keep *.sh"),
        ("fails_both_ways", "fails both ways", "false", "", ""),
        ("does_not_build_without_fix", "does not compile without the fix", "true", "(", ""),
        ("flaky", "is flaky", "[ $fixed = yes ] && ! every 4 calls", "fixed=no", ""),
        ("no_such_test", "no such test", "true", "", "--test gaurd"),
    ],
)
def test_every_other_ending_is_named_and_fails(desk, ending, said, test, base, words):
    finished = prove(desk, test, *words.split(), base=base).expect(1)
    assert finished.report["answer"]["ending"] == ending
    assert said in finished.stdout
