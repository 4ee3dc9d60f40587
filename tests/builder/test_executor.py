import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from testrack.core.wire.events import BuildFailed, Built, Declined
from tests.builder.projects import script, write
from tests.end_to_end.desk import eventually, is_alive

COUNT = "echo run >> runs; mkdir -p out; wc -l < runs > out/runs"


def test_identical_inputs_build_once_and_a_hit_needs_no_folder(builder):
    first = builder.sh(COUNT)
    shutil.rmtree(builder.home)
    again = builder.sh(COUNT, folder_key="another job", timeout=5, required=True)
    assert (first.cached, again.cached, again.bundle) == (False, True, first.bundle)
    assert not builder.home.exists()


def test_twins_that_start_together_build_once(builder):
    work = builder.work(command=["sh", "-c", COUNT], outputs=["out"])
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(builder.executor.perform, work, cached={}.get, stopped=lambda: False) for _ in "ab"
        ]
    assert [builder.outputs(run.result()) for run in runs] == [{"out/runs": "1\n"}] * 2


def test_a_build_sees_only_the_stated_environment_and_that_is_in_the_key(builder, monkeypatch):
    for name in ("TESTRACK_TOKEN", "UNRELATED", "CFLAGS"):
        monkeypatch.setenv(name, f"value-of-{name}")
    recipe = {"command": "env > out", "env": {"MINE": "a b", "COPY": "$env{TESTRACK_TOKEN}"}}
    seen = builder.outputs(builder.sh(**recipe))["out"]
    assert {"MINE=a b", "CFLAGS=value-of-CFLAGS"} <= set(seen.splitlines())
    assert "value-of-TESTRACK_TOKEN" not in seen and "UNRELATED" not in seen
    monkeypatch.setenv("UNRELATED", "changed")
    monkeypatch.setenv("USER", "changed")
    assert builder.sh(**recipe).cached
    monkeypatch.setenv("CFLAGS", "-O1")
    assert "CFLAGS=-O1" in builder.outputs(builder.sh(**recipe))["out"]


def test_a_changed_program_builds_again(builder, tmp_path):
    for text in ("one", "three"):
        program = script(tmp_path / "generate", f"echo {text} > out")
        assert builder.outputs(builder.build(command=[program], outputs=["out"])) == {"out": f"{text}\n"}


def test_a_tool_may_wrap_the_program_whose_name_it_takes(builder, tmp_path):
    tools = {"basename": script(tmp_path / "wrapper", 'echo wrapped; exec basename "$@"')}
    assert builder.outputs(builder.sh("basename a/b > out", tools=tools)) == {"out": "wrapped\nb\n"}


def test_a_pull_request_reads_the_trusted_cache_but_never_fills_it(builder):
    theirs = builder.sh(COUNT, trust="pr-1")
    ours = builder.sh(COUNT)
    assert not ours.cached and ours.key != theirs.key
    assert builder.outputs(ours) == {"out/runs": "1\n"}
    assert builder.sh(COUNT, trust="pr-2").cached


def test_only_changed_files_are_touched_and_altered_ones_are_repaired(builder):
    command = (
        "mkdir -p out; cat *.c > out/text; stat -c %y same.c > out/time; ls > out/names; echo X > spoilt.c"
    )
    builder.write({"edited.c": "1", "same.c": "2", "spoilt.c": "3", "gone/file": ""})
    first = builder.outputs(builder.sh(command))
    builder.write({"edited.c": "4"})
    shutil.rmtree(builder.source / "gone")
    second = builder.outputs(builder.sh(command))
    assert (second["out/text"], second["out/time"]) == ("423", first["out/time"])
    assert "gone" not in second["out/names"]


def test_links_that_a_build_leaves_are_not_followed(builder, tmp_path):
    outside = write(tmp_path / "outside", {"a": "mine", "gone": "mine", "file": "mine"})
    command = f"cat dir/a file > out; rm -r dir file; ln -s {outside} dir; ln -s {outside}/file file"
    builder.write({"dir/a": "1", "dir/gone": "", "file": "1"})
    builder.sh(command)
    builder.write({"dir/a": "2", "file": "2"})
    (builder.source / "dir/gone").unlink()
    assert builder.outputs(builder.sh(command)) == {"out": "22"}
    assert [path.read_text() for path in outside.iterdir()] == ["mine"] * 3


def test_an_output_that_is_no_longer_made_does_not_survive(builder):
    builder.write({"build.sh": "mkdir -p out; touch out/a out/b"})
    builder.sh("sh build.sh")
    builder.write({"build.sh": "mkdir -p out; touch out/a"})
    assert set(builder.outputs(builder.sh("sh build.sh"))) == {"out/a"}


def test_a_script_that_ignores_a_compile_error_does_not_pass_on_the_old_program(builder):
    command = "mkdir -p out; cc -c a.c -o out/a.o; true"
    builder.write({"a.c": "int a;"})
    assert set(builder.outputs(builder.sh(command))) == {"out/a.o"}
    builder.write({"a.c": "int a = oops;"})
    result = builder.sh(command)
    assert isinstance(result, BuildFailed) and "a.c:1:9: error" in result.message


def test_an_error_that_only_mentions_an_absent_tool_is_the_sources(builder):
    said = "echo 'error: could not find zlib. It was built with clang'; exit 1"
    result = builder.build(command=["/bin/sh", "-c", said], env={"PATH": "/absent"}, outputs=["out"])
    assert isinstance(result, BuildFailed)


def test_an_output_behind_a_stamp_file_is_not_lost(builder):
    command = "mkdir -p out; touch out/a; [ -e stamp ] || touch out/b stamp"
    builder.sh(command)
    builder.write({"README": ""})
    assert set(builder.outputs(builder.sh(command))) == {"out/a", "out/b"}


def test_linked_outputs_become_files(builder):
    built = builder.sh("mkdir out; echo code > libfoo.so.1; ln -s ../libfoo.so.1 out/libfoo.so")
    assert builder.outputs(built) == {"out/libfoo.so": "code\n"}


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("true", "made no file at its output out"),
        ("mkdir out; ln -s ../../../../private out/link", "out/link leads outside"),
        ("echo last words; exit 3", "sh exited with status 3\nlast words"),
        ("./absent.sh", "absent.sh: not found"),
    ],
)
def test_a_failure_says_what_happened(builder, command, words):
    result = builder.sh(command)
    assert isinstance(result, BuildFailed) and words in result.message


def test_the_first_error_is_found_in_the_part_that_the_log_drops(builder):
    builder.write({"a.c": "int main() { return first + second; }\n"})
    noise = "yes compiling | head -c 2000000"
    result = builder.sh(f'{noise}; gcc -fdiagnostics-color "$PWD/a.c"; {noise}; exit 1')
    assert re.match("a.c:1:21: error: .first. undeclared", result.message)
    assert b"bytes left out" in result.log


@pytest.mark.parametrize(
    ("recipe", "words"),
    [
        ({"command": ["no-such-buck"]}, "lacks no-such-buck"),
        ({"command": ["true"], "tools": {"glslc": "/absent/glslc"}}, "no glslc at /absent/glslc"),
        ({"command": ["true"], "platform": "android-arm64-v8a"}, "no Android NDK"),
        ({"command": ["true"], "platform": "linux-s390x"}, "names no compiler"),
    ],
)
def test_a_builder_without_the_toolchain_declines(builder, monkeypatch, recipe, words):
    for name in ("ANDROID_NDK", "ANDROID_NDK_HOME", "ANDROID_NDK_ROOT"):
        monkeypatch.delenv(name, raising=False)
    result = builder.build(outputs=["out"], **recipe)
    assert isinstance(result, Declined) and words in result.reason


def test_what_a_step_prints_never_turns_its_failure_into_a_skip(builder):
    result = builder.build(command=["/bin/sh", "-c", "g++ a.cpp"], env={"PATH": "/absent"}, outputs=["out"])
    assert isinstance(result, BuildFailed) and "This builder lacks g++" in result.message
    result = builder.sh("echo 'No CMAKE_C_COMPILER could be found: No space left on device'; exit 1")
    assert isinstance(result, BuildFailed)


def test_a_script_that_fails_in_silence_does_not_pass_on_the_old_program(builder):
    command = "mkdir -p out; for name in a b; do cc -c $name.c -o out/$name.o 2>/dev/null; done; true"
    builder.write({"a.c": "int a;", "b.c": "int b;"})
    assert set(builder.outputs(builder.sh(command))) == {"out/a.o", "out/b.o"}
    builder.write({"a.c": "int a = oops;", "b.c": "int b = 1;"})
    assert set(builder.outputs(builder.sh(command))) == {"out/b.o"}


def test_a_build_tool_keeps_the_outputs_that_an_edit_does_not_touch(builder):
    builder.write({"Makefile": "all: a.o b.o", "a.c": "int a;", "b.c": "int b;"})
    builder.build(command=["make"], outputs=["a.o", "b.o"])
    builder.write({"a.c": "int a = 1;"})
    log = builder.build(command=["make"], outputs=["a.o", "b.o"]).log
    assert b"a.c" in log and b"b.c" not in log


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        *((name, name) for name in ("executorch", "tools", "llama.cpp", "my engine", "job@2", "größe")),
        *((name, "source") for name in ("", ".", "..", "../up", "/", "a/b", ".tools", "-x", "a;b", "a\n")),
        ("é" * 200, "source"),
    ],
)
def test_the_source_keeps_its_folders_name_if_that_is_a_plain_one(builder, name, folder):
    builder.write({"file": "kept "})
    built = builder.sh('(cat file; basename "$PWD") > out', name=name, tools={"basename": "basename"})
    assert builder.outputs(built) == {"out": f"kept {folder}\n"}


def test_checkouts_of_other_names_share_the_cache_and_keep_a_few_folders(builder):
    builder.sh(COUNT, name="one")
    assert builder.sh(COUNT, name="two").cached
    runs = []
    for number, name in enumerate(["two", "one", "three", "four", "two"]):
        builder.write({"a.c": str(number)})
        runs.append(int(builder.outputs(builder.sh(COUNT, name=name))["out/runs"]))
    assert runs == [1, 2, 1, 1, 1]
    assert len(list(builder.home.glob("builds/*/"))) == 3


def test_a_timeout_fails_the_build(builder):
    result = builder.sh("sleep 100", timeout=0.2)
    assert isinstance(result, BuildFailed) and "timed out after 0.2 s" in result.message


def test_a_stopped_build_leaves_no_process_and_nothing_half_written(builder, tmp_path):
    pid = tmp_path / "pid"
    hang = f"echo half > out; setsid sh -c 'echo $$ > {pid}.new; mv {pid}.new {pid}; exec sleep 100' & wait"
    command = f"if [ ! -e {pid} ]; then touch stamp; {hang}; fi; [ -e stamp ] || echo whole > out"
    assert isinstance(builder.sh(command, stopped=pid.exists), Declined)
    strays = [each for each in psutil.process_iter() if each.pid == int(pid.read_text())]
    eventually(lambda: not any(map(is_alive, strays)), timeout_s=30)
    assert builder.outputs(builder.sh(command)) == {"out": "whole\n"}


def test_a_daemon_that_holds_the_output_open_does_not_hold_the_build(builder):
    assert isinstance(builder.sh("sleep 1000 & touch out"), Built)


def test_a_folder_unused_for_weeks_is_removed(builder):
    builder.sh("touch out", trust="pr-1")
    (old,) = builder.home.glob("builds/*/")
    os.utime(old, (1, 1))
    builder.sh("touch out")
    assert not old.exists() and len(list(builder.home.glob("builds/*/"))) == 1
