"""The layer, on a real loader and driver, under sanitizers."""

import re
import subprocess
from functools import cache
from importlib.resources import files
from xml.etree import ElementTree

from testrack.agent.tracer.kit import Kit
from testrack.core.vulkan.instructions import body_hash
from testrack.core.vulkan.tracer import SOURCES
from tests.agent.tracer.stage import GPU, SANITIZERS, faking, longer, named


def work(trace):
    return trace.submissions[GPU], trace.dispatches, trace.draws, named(trace.modules)


@cache
def registry():
    """By name, each command's first parameter and errors."""
    commands = {}
    for each in ElementTree.fromstring((files("vulkan_object") / "vk.xml").read_bytes()).find("commands"):
        own = (each.findtext("param/type"), each.get("errorcodes", ""))
        commands[each.findtext("proto/name") or each.get("name")] = commands.get(each.get("alias"), own)
    return commands


def test_its_declarations_are_those_of_vulkans_headers(tmp_path):
    headers = "#include <vulkan/vulkan.h>\n#include <vulkan/vk_layer.h>\n"
    real = subprocess.check_output(["g++", "-E", "-xc++", "-"], input=headers, text=True)
    real = set(re.findall(r"\w+", real))
    own, listed = (
        "".join(each.read_text() for each in SOURCES.rglob(name)) for name in ("vulkan.h", "calls.h")
    )
    checks = [
        f"own::{name} == int(VK_{name})"
        for name in re.findall(r"(\w+) = -?\w+,", own)
        if f"VK_{name}" in real
    ]
    structs = re.findall(r"typedef struct \{([^}]*)\} (\w+);", own)
    structs += [
        (re.sub("pfnNextGetDevice", "unread", body), name.replace("Device", "Instance"), name)
        for body, name in structs
        if name.startswith("LayerDevice")
    ]
    for body, name, *twin in (each for each in structs if f"Vk{each[1]}" in real):
        ours = f"own::{twin[0] if twin else name}"
        checks += [f"sizeof({ours}) == sizeof(Vk{name})"] if name != "LayerInstanceCreateInfo" else []
        for member in re.findall(r"\b(?!unread|CHAINED)(\w+)(?:\[\d+\])?;", body):
            checks.append(f"offsetof({ours}, {member}) == offsetof(Vk{name}, {member})")
    calls = re.findall(r"^CALL\((\w+), (\w+), (.*)\)", listed, re.M)
    assert {f"vk{name}" for _, name, _ in calls} <= registry().keys()
    for kind, name, parameters in (each for each in calls if f"PFN_vk{each[1]}" in real):
        result = "Result" if kind in ("OWN", "USE", "WAIT") else "void"
        checks.append(f"shape(({result} (*)({parameters})) 0) == shape(PFN_vk{name}())")
    assert len(checks) > 250
    source = f"""{headers}
        namespace own {{\n#include "{SOURCES}/capture/vulkan.h"\n}}
        #include <type_traits>
        using namespace own;
        template <typename T> constexpr long kind() {{
          if constexpr (std::is_void_v<T>) return 1; else return sizeof(T) + std::is_floating_point_v<T>;
        }}
        template <typename R, typename... P> constexpr long shape(R (*)(P...)) {{
          long digits = kind<R>();
          return ((digits = 10 * digits + kind<P>()), ...);
        }}
    """ + "".join(f"static_assert({check});\n" for check in checks)
    subprocess.run(["g++", "-std=c++17", "-fsyntax-only", "-xc++", "-"], input=source, text=True, check=True)


def test_only_what_is_submitted_counts_and_each_time(play):
    scenes = {
        "dispatch:a again dispatch:b submit": (1, 3, 0, {"a": 2, "b": 1}),
        "submit submit": (2, 6, 0, {"a": 4, "b": 2}),
        "dispatch:c": (0, 0, 0, {}),
        "submit": (1, 1, 0, {"c": 1}),
        "dispatch:a reset dispatch:b submit": (1, 1, 0, {"b": 1}),
        "dispatch:a reset_pool dispatch:c submit": (1, 1, 0, {"c": 1}),
        "dispatch:a free dispatch:b submit": (1, 1, 0, {"b": 1}),
        "dispatch:a submit:2 submit:2KHR": (2, 4, 0, {"a": 4}),
        "secondary:a dispatch:b submit": (1, 3, 0, {"a": 2, "b": 1}),
        "dispatch:a base indirect submit": (1, 3, 0, {"a": 3}),
        "fill submit": (1, 0, 0, {}),
        "begin submit signal signal:2": (0, 0, 0, {}),
        "dispatch:a draw again submit": (1, 2, 1, {"a": 2, "vertex": 1, "fragment": 1}),
        "draw:libraries submit": (1, 0, 1, {"vertex": 1, "fragment": 1}),
        "inline:c submit": (1, 1, 0, {"c": 1}),
    }
    traces = play(*scenes)
    assert dict(zip(scenes, map(work, traces), strict=True)) == scenes
    assert all(trace.called == {GPU} for trace in traces)


def test_a_handle_that_is_given_out_again_names_its_new_module(play):
    scenes = [f"dispatch:{name} submit free destroy" for name in "abcab"]
    traces = play(*scenes, env={"ASAN_OPTIONS": "detect_leaks=0:quarantine_size_mb=0"})
    assert [named(trace.modules) for trace in traces] == [{name: 1} for name in "abcab"]


def test_shader_objects_and_pipelines_replace_each_other(play):
    scenes = {
        "dispatch:a object:b again dispatch:c submit": (1, 3, 0, {"a": 1, "b": 1, "c": 1}),
        "object:vertex object:fragment object:a record:vkCmdDraw submit": (
            1,
            0,
            1,
            {"vertex": 1, "fragment": 1},
        ),
        "dispatch:a rays:b record:vkCmdTraceRaysKHR again submit": (1, 3, 0, {"a": 2, "b": 1}),
    }
    faked = faking(
        "vkCmdBindShadersEXT", "vkCmdBindPipeline", "vkCmdDispatch", "vkCmdDraw", "vkCmdTraceRaysKHR"
    )
    assert dict(zip(scenes, map(work, play(*scenes, env=faked)), strict=True)) == scenes


def test_every_draw_and_dispatch_of_the_registry_counts(play):
    calls = [name for name in registry() if re.match(r"vkCmd(Draw|Dispatch(?!.*Graph))", name)]
    traces = play(*(f"record:{name} submit" for name in calls), env=faking(*calls))
    counts = {name: (trace.dispatches, trace.draws) for name, trace in zip(calls, traces, strict=True)}
    assert counts == {name: (0, 1) if "Draw" in name else (1, 0) for name in calls}


def test_every_call_that_can_lose_the_device_is_heard(play, run_traced):
    losing = [name for name, (first, errors) in registry().items() if "DEVICE_LOST" in errors]
    calls = [name for name in losing if registry()[name][0] != "VkPhysicalDevice"]
    assert {"vkQueueSubmit2KHR", "vkWaitForFences"} < set(calls)
    fine, *traces = play(
        "call:vkWaitForFences set:LOST:1", *(f"call:{name}" for name in calls), env=faking(*calls)
    )
    assert [name for name, trace in zip(calls, traces, strict=True) if not trace.is_device_lost] == []
    assert not fine.is_device_lost
    assert run_traced("./scenes", "set:LOST:1 device", env=faking()).traces[0].is_device_lost


def test_a_submission_is_known_before_the_driver_crashes_in_it(run_traced):
    scene = "dispatch:a dispatch:b dispatch:c dispatch:a submit"
    played = run_traced("./scenes", scene, env=faking() | {"FATAL": "vkQueueSubmit"})
    assert played.status == 134
    assert [*named(dict.fromkeys(played.traces[0].last_submitted))] == ["b", "c", "a"]


def test_more_modules_than_fit_in_a_record_keep_their_hashes_and_order(play):
    many = {f"{words}.spv": longer(words) for words in range(1, 70)}
    (trace,) = play(" ".join(f"dispatch:{name[:-4]}" for name in many) + " submit", files=many)
    assert named(trace.modules, many) == {name[:-4]: 1 for name in many}
    assert [(module.size_bytes, module.body_hash) for module in trace.last_submitted] == [
        (len(code), body_hash(memoryview(code))) for code in many.values()
    ]


def test_peak_memory_is_what_all_devices_hold_at_once(play):
    scenes = {
        "allocate:1000 allocate:200 release allocate:30": 1200,
        "gpu:1 allocate:4 dispatch:a submit": 1034,
        "": 0,
        "gpu:0 close gpu:1 dispatch:b submit": 1034,
        "dispatch:b submit gpu:0 dispatch:c submit": 4,
    }
    traces = play(*scenes)
    assert [trace.peak_memory_bytes for trace in traces] == [*scenes.values()]
    assert work(traces[-1]) == (2, 2, 0, {"b": 1, "c": 1})


def test_threads_lose_no_count_and_do_not_race(play):
    (trace,) = play("threads:a close", sanitizer="thread")
    assert work(trace) == (1, 200, 0, {"a": 200})


def test_a_forked_child_does_not_inherit_the_lock(run_traced):
    assert run_traced("./scenes", "forks").status == 0


def test_a_cxx_compiler_builds_the_same_tracer(run_traced, strict_kit):
    trace = run_traced("./scenes", "dispatch:a submit", kit=strict_kit("g++")).trace
    assert (work(trace), trace.unobserved) == ((1, 1, 0, {"a": 1}), "")


def test_a_program_finds_the_layers_and_descriptors_that_it_would_without_the_tracer(run_traced):
    argv, env = (
        ("./scenes", "layers dispatch:a submit next_descriptor close layers descriptors"),
        faking() | {"MESSENGER": "1"},
    )
    traced, plain = run_traced(*argv, env=env), run_traced(*argv, env=env, kit=Kit())
    assert traced.output == plain.output
    assert b"VK_LAYER_TEST_faults" in traced.output
    assert (traced.trace.dispatches, plain.trace.dispatches) == (1, 0)


def test_a_leak_check_finds_nothing_of_the_tracers(run_traced, scenes):
    files = {"scenes": scenes(*SANITIZERS["address"])}
    played = run_traced("./scenes", "layers gpu:1 device gpu:0 draw secondary:a submit close", files=files)
    assert played.trace.draws == 1
