"""The commands that reports offer."""

import shlex
from pathlib import Path

import pytest

from testrack.cli.invoking import invocation_of
from testrack.core.job_file.device_matching import is_named
from testrack.messages.answers import BaseAnswer
from testrack.messages.runs import Invocation, Tally
from testrack.reports import commands
from tests.reports import samples

MALI = {"driver": "mali", "gpu": "Mali-G71", "device": "R5CR10"}
FARM = "--server http://127.0.0.1:1"


def report(flags="", invocation=None, **fields):
    command = ("testrack", "run", "job.yaml", *shlex.split(flags))
    return samples.report(command=command, invocation=invocation or Invocation(folder="/engine"), **fields)


def values(command, option):
    words = shlex.split(command)
    return [words[index + 1] for index, word in enumerate(words) if word == option]


@pytest.mark.parametrize(
    ("flags", "where", "pattern"),
    [
        ("--virtual swiftshader=2,lavapipe=1", {"device": "swiftshader-2"}, "swiftshader"),
        ("--virtual radeon", {"device": "radeon-2", "driver": "radv"}, "radeon-*"),
        ("", {"device": "swiftshader-3"}, "swiftshader"),
        ("--device mali", MALI, "R5CR10"),
        (FARM, MALI, "mali:Mali-G71"),
        (f"{FARM} --device Mali*", MALI, "mali:Mali-G71"),
        (f"{FARM} --device R5*", MALI, "R5CR10"),
        (FARM, MALI | {"group": "R5CR10"}, "R5CR10"),
        (FARM, MALI | {"driver": "unknown", "gpu": "unknown"}, "R5CR10"),
        (FARM, {"driver": "lavapipe", "gpu": "llvmpipe (LLVM 15.0.6)"}, "lavapipe:llvmpipe (LLVM)"),
    ],
)
def test_both_commands_of_a_failure_name_its_gpu_once(flags, where, pattern):
    result = samples.result(1, "new", passes_on="other", **where)
    for offer in (commands.rerun_command, commands.diverge_command):
        assert values(offer(report(flags), result), "--device") == [pattern]
    assert is_named(pattern, result.device, result.driver, result.gpu)


def test_a_gpu_is_not_taken_for_one_with_a_longer_name_or_another_driver():
    assert not is_named("mali:Mali-G71", "phone", "mali", "Mali-G710")
    assert not is_named("mali:Mali-G71", "phone", "panfrost", "Mali-G71")


def test_of_two_versions_of_a_driver_the_one_that_failed_is_named():
    like = {"suite": "engine", "group": "", "gpu": "Mali-G71", "driver": "mali", "os_build": "", "counts": {}}
    plan = [Tally(driver_version=version, **like) for version in ("r32p1", "r38p1")]
    command = commands.rerun_command(report(FARM, plan=plan), samples.result(1, "new", **MALI))
    assert values(command, "--device") == ["R5CR10"]


@pytest.mark.parametrize("out", ["testrack-results", ".", "..", "/tmp/a b/", "x-rerun-9"])
def test_no_rerun_of_a_chain_writes_where_an_earlier_one_did(out):
    folders = [out]
    for _ in range(4):
        ran = report(invocation=Invocation(out=folders[-1]))
        folders += values(commands.rerun_command(ran, samples.result(1, "new")), "--out")
        assert values(commands.run_command(ran), "--out") == folders[-1:]
    assert len({Path(each).resolve() for each in folders}) == 5


def test_a_run_is_repeated_whole_and_a_failure_with_its_question():
    choice = {"--suite": ["a", "b"], "--test": None, "--affected": True}
    typed = invocation_of("run", choice, {"--base": "main", "--fail-fast": False}, Path("out"))
    ran = report("--virtual swiftshader --env A=1 -- --device x", typed)
    start = "testrack run job.yaml --virtual swiftshader --env A=1 --out out-rerun --base main"
    assert commands.run_command(ran) == f"{start} --suite a --suite b --affected -- --device x"
    own = "--device swiftshader --suite engine --test Ops.case_1"
    assert commands.rerun_command(ran, samples.result(1, "new")) == f"{start} {own} -- --device x"


def test_a_proof_is_repeated_as_a_proof_and_its_failure_as_a_test():
    ran = report("", invocation_of("prove", {"--test": ["A.*"]}, {"--base": "main"}, Path("out")))
    assert commands.run_command(ran) == "testrack prove job.yaml --out out-rerun --base main --test 'A.*'"
    rerun = commands.rerun_command(ran, samples.result(1, "new"))
    assert rerun.startswith("testrack run job.yaml --out out-rerun --device swiftshader --suite")


def test_runs_that_nobody_typed_are_repeated_too():
    pull = report(invocation=Invocation(), answer=BaseAnswer(commit="a" * 40))
    assert values(commands.run_command(pull), "--base") == ["a" * 40]
    assert commands.run_command(report(FARM, rerun_of=3)) == f"testrack runs rerun 3 {FARM}"


@pytest.mark.parametrize(
    ("stored", "named"),
    [
        (
            {"polluters": ("a, b", "c", "d", "e"), "polluter": "c, d, e and 1 earlier"},
            ["a, b", "c", "d", "e"],
        ),
        ({"polluter": "A.first, test[1, 2]"}, ["A.first", "test[1, 2]"]),
        ({"polluter": "c, d, e and 1 earlier"}, ["*"]),
    ],
)
def test_every_polluter_is_named(stored, named):
    command = commands.rerun_command(report(), samples.result(1, "new", **stored))
    assert values(command, "--test") == ["Ops.case_1", *named]


def test_the_folder_and_the_commit_are_stated():
    assert commands.scope(report(commit="a" * 40)) == "The commands apply in /engine, at commit aaaaaaaaaa."
    assert "uncommitted changes" in commands.scope(report(commit="a" * 40, dirty=True))
    assert "in /engine" in commands.scope(report())
    assert not commands.scope_of_failures(report(status="passed"))
