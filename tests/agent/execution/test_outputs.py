from testrack.agent.execution.outputs import PULL_LIMIT_FILES
from testrack.core.outcomes import Outcome
from tests.agent.execution.commands import sh


def test_files_folders_and_globs_are_pulled(make_target):
    target = make_target()
    script = "mkdir -p out/deep; echo 1 >out/deep/a; echo 2 >'$x [1].log'; echo 3 >-f; echo 4 >other"
    attempt = sh(target, script, pull=["out", "$x [1].*", "-f", "*.png"])
    assert attempt.outcome is Outcome.PASSED
    pulled = {name: target.blobs.path(digest).read_text() for name, digest in attempt.files.items()}
    assert pulled == {"out/deep/a": "1\n", "$x [1].log": "2\n", "-f": "3\n"}


def test_old_outputs_are_removed_and_inputs_are_kept(make_target):
    target = make_target({"out/model": b"weights"})
    sh(target, "touch 'out/old one'")
    attempt = sh(target, "ls out; touch out/new", pull=["out"])
    assert (attempt.log, list(attempt.files)) == (b"model\n", ["out/new"])


def test_a_failed_command_still_gives_its_files(make_target):
    assert list(sh(make_target(), "touch dump; exit 1", pull=["dump"]).files) == ["dump"]


def test_links_and_pipes_are_not_pulled(make_target):
    attempt = sh(make_target(), "mkdir out; touch a; ln -s ../a out/link; mkfifo out/pipe", pull=["out"])
    assert (attempt.files, attempt.message) == ({}, "The test did not write out.")


def test_a_name_that_no_report_could_hold_is_refused(make_target):
    attempt = sh(make_target(), r"touch $'a\377.log' b.log", pull=["*.log"])
    assert (attempt.outcome, list(attempt.files)) == (Outcome.FAILED, ["b.log"])
    assert "plain name" in attempt.model_dump_json()


def test_too_many_files_are_refused(make_target):
    attempt = sh(make_target(), f"touch $(seq {PULL_LIMIT_FILES + 1})", pull=["*"])
    assert attempt.outcome is Outcome.FAILED
    assert "narrow `pull`" in attempt.message


def test_too_many_bytes_are_refused(make_target, monkeypatch):
    monkeypatch.setattr("testrack.agent.execution.outputs.PULL_LIMIT_BYTES", 1 << 20)
    attempt = sh(make_target(), "truncate -s 600K a b", pull=["a", "b"])
    assert attempt.message == "b takes the pulled files past the limit of 1 MiB."
