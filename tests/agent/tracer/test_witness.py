"""A trace is free of doubt only with evidence that nothing went round the layer."""

import os

import pytest

from testrack.agent.programs import drivers
from testrack.agent.tracer.kit import Kit
from tests.agent.tracer.stage import SANITIZERS

WAYS = (
    "execl",
    "execlp",
    "execle",
    "execv",
    "execvp",
    "posix_spawn",
    "posix_spawnp",
    "system",
    "popen",
    "clone",
)
EXITS_32 = 'extern "C" void _start() { asm("mov $1, %eax; mov $0, %ebx; int $0x80"); }'


@pytest.fixture
def build(compile_cpp, tmp_path):
    def run(*flags, text="int main() {}"):
        (source := tmp_path / "plain.cpp").write_text(text)
        return compile_cpp(source, *flags)

    return run


def test_scripts_and_their_children_are_watched_on_every_transport(run_traced, transport):
    script = "ls | wc -l >/dev/null; no-such-program 2>/dev/null; ./scenes . instance . >/dev/null; ./inner"
    inner = b"#!/bin/sh\nexec ./scenes 'close_all dispatch:a submit'"
    played = run_traced("sh", "-c", script, files={"inner": inner}, link=transport)
    assert (played.output, played.trace.unobserved, played.trace.dispatches) == (b"", "", 1)


@pytest.mark.parametrize("abuse", ["replace_descriptors", "replace_descriptors use_up_descriptors"])
def test_a_process_is_heard_whatever_it_does_to_its_descriptors(run_traced, abuse):
    played = run_traced("sh", "-c", f"ulimit -n 128; ./scenes 'dispatch:a {abuse} submit'")
    assert (played.output, played.trace.dispatches) == (b"", 1)


@pytest.mark.parametrize(
    "way", ["unset:XDG_CONFIG_DIRS", "unset:TESTRACK_TRACE", "set:VK_LOADER_LAYERS_DISABLE:~all~"]
)
def test_a_program_that_keeps_the_layer_out_is_unobserved_from_then_on(run_traced, way):
    before, during, after = run_traced("./scenes", f"{way} . dispatch:a submit . submit").traces
    assert (before.unobserved, during.dispatches) == ("", 0)
    assert "libvk_swiftshader.so was loaded without the tracer" in during.unobserved
    assert after.unobserved == during.unobserved


def test_variables_for_other_layers_do_not_keep_it_out(run_traced):
    trace = run_traced("./scenes", "set:VK_INSTANCE_LAYERS: set:VK_LAYER_PATH:/ dispatch:a submit").trace
    assert (trace.unobserved, trace.dispatches) == ("", 1)


def test_a_driver_that_is_loaded_directly_is_noticed(run_traced):
    env = {"DRIVER": str(drivers.driver("swiftshader").library), "OTHER": "libresolv.so.2"}
    traces = run_traced("./scenes", "device close . load:OTHER . load:DRIVER", env=env).traces
    assert [bool(trace.unobserved) for trace in traces] == [False, False, True]


def test_a_child_that_goes_round_the_layer_casts_doubt_on_its_own_test_only(run_traced):
    script = "VK_LOADER_LAYERS_DISABLE='*' ./scenes device .; ./scenes device"
    assert [bool(trace.unobserved) for trace in run_traced("sh", "-c", script).traces] == [True, False]


def test_a_child_without_the_variables_is_noticed_however_it_is_started(run_traced):
    played = run_traced("./scenes", " . ".join(f"start:{way} . start_bare:{way}" for way in WAYS))
    assert (played.status, played.output) == (0, b"")
    assert ["without the tracer's variables" in trace.unobserved for trace in played.traces] == [
        False,
        True,
    ] * len(WAYS)
    assert not any(trace.unobserved for trace in played.traces[::2])


def test_the_witness_is_sound_under_sanitizers(run_traced, strict_kit, scenes, build):
    flags = SANITIZERS["address"]
    files = {"scenes": scenes(*flags), "native/true": scenes(*flags), "static/true": build("-static")}
    starts = "start:execlp start:posix_spawnp"
    scene = f"set:PATH:/{'long/' * 200}::native {starts} . set:PATH:static {starts}"
    played = run_traced("./scenes", scene, files=files, kit=strict_kit("gcc", "-O1", *flags))
    assert (played.status, played.output) == (0, b"")
    assert [bool(trace.unobserved) for trace in played.traces] == [False, True]


def test_an_emptied_environment_stays_empty(run_traced, transport):
    played = run_traced("sh", "-c", 'env -i "$(command -v env)"', link=transport)
    assert played.output == b""
    assert "env was started without the tracer's variables" in played.trace.unobserved


@pytest.mark.parametrize(
    "argv", [["./plain"], ["sh", "-c", "PATH=/none:$PWD:$PATH env plain"], ["sh", "-c", "./script"]]
)
def test_a_static_program_is_unobserved(run_traced, build, argv):
    played = run_traced(*argv, files={"plain": build("-static"), "script": b"#!./plain\n"})
    assert "cannot follow into" in played.trace.unobserved


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="It needs 32-bit x86.")
def test_a_program_of_another_architecture_does_not_get_the_witness(run_traced, build):
    files = {"plain": build("-m32", "-nostdlib", "-static", text=EXITS_32)}
    if run_traced("./plain", files=files, kit=Kit()).status:
        pytest.skip("This kernel runs no 32-bit programs.")
    assert "cannot follow into ./plain" in run_traced("sh", "-c", "./plain", files=files).trace.unobserved


def test_only_the_witness_is_taken_out_for_a_foreign_program(run_traced, build):
    text = '#include <cstdio>\n#include <cstdlib>\nint main() { puts(getenv("LD_PRELOAD")); }'
    files, env = {"plain": build("-static", text=text)}, {"LD_PRELOAD": "libm.so.6"}
    assert run_traced("./plain", files=files, env=env).output == b"libm.so.6\n"
    assert run_traced("sh", "-c", "./plain", files=files, env=env).output == b"libm.so.6:\n"


@pytest.mark.parametrize(
    "flags",
    ["-fsanitize=address", "-fsanitize=address -static-libasan", "-fsanitize=thread", "-fsanitize=leak"],
)
def test_every_sanitizer_starts_behind_the_witness(run_traced, build, flags):
    played = run_traced("sh", "-c", "./plain", files={"plain": build(*flags.split())})
    assert (played.output, played.trace.unobserved) == (b"", "")
