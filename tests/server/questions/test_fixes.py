import pytest

from testrack.core.storage.bundle import Bundle, File
from testrack.messages.answers import Behaviour, ProofEnding, Trial
from testrack.server.questions.fixes import ending, is_kept, take_out_fix

OLD, NEW = File(sha256="0" * 64, size=1), File(sha256="1" * 64, size=1)


@pytest.mark.parametrize(
    "path",
    [
        *("tests/reference.h", "vulkan/test/CMakeLists.txt", "testdata/in.bin", "Tests/add.m"),
        *("add_test.cpp", "ops/test_add.py", "add_unittest.cc", "add.test.js", "test.sh"),
        *("AddTest.java", "TestAdd.cpp", "conftest.py"),
    ],
)
def test_test_files_are_kept_by_default(path):
    assert is_kept(path, ())


@pytest.mark.parametrize("path", ["src/latest.cpp", "contest/a.c", "src/Attestation.h", "CMakeLists.txt"])
def test_other_files_are_the_fix(path):
    assert not is_kept(path, ())


@pytest.mark.parametrize("glob", ["checks", "./checks/", " checks/* ", "checks/**/*.cpp", "*.cpp", "add.cpp"])
def test_a_glob_replaces_the_default(glob):
    assert is_kept("checks/add.cpp", [glob])
    assert not is_kept("tests/add.h", [glob])


def test_kept_files_are_added_altered_and_removed_and_the_rest_is_the_base():
    base = Bundle(
        files=dict.fromkeys(["fixed", "deleted", "tests/a", "tests/gone"], OLD), links={"tests/d": "x"}
    )
    change = Bundle(files=dict.fromkeys(["fixed", "added", "tests/a", "tests/d/new"], NEW))
    tree, kept, taken_out = take_out_fix(base, change, ())
    assert tree == Bundle(files={"fixed": OLD, "deleted": OLD, "tests/a": NEW, "tests/d/new": NEW})
    assert kept == ("tests/a", "tests/d", "tests/d/new", "tests/gone")
    assert taken_out == ("added", "deleted", "fixed")


def test_only_failing_without_the_fix_and_passing_with_it_is_proof():
    trials = [Trial(behaviour=behaviour, run=1) for behaviour in Behaviour]
    proofs = [
        (a.behaviour, b.behaviour) for a in trials for b in trials if ending(a, b) is ProofEnding.PROVEN
    ]
    assert proofs == [(Behaviour.FAILS, Behaviour.PASSES)]
