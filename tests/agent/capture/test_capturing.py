"""Capture on real drivers. Dispatch n of steps.cpp reads n, and its fault adds n to value 17."""

from io import BytesIO

import numpy as np
import pytest

from testrack.agent.tracer import tracer
from testrack.agent.tracer.building import build_capturing_with
from testrack.agent.virtual.offer import direct_devices
from testrack.core.vulkan.capture import Capture
from tests.agent.capture.search import STEPS, Side, playing, search, shaders
from tests.agent.tracer import stage
from tests.agent.tracer.ndk import make_ndk
from tests.agent.tracer.stage import HOST
from tests.agent.tracer.test_android import PHONE

ONCE = ["set", "copy", "dynamic", "template", "array", "texels", "indirect", "timeline"]
TWICE = ["replay", "simultaneous", "secondary"]
PUSHED = ["push", "push_template"]


@pytest.fixture(scope="session")
def files(compile_cpp):
    return {"steps": compile_cpp(STEPS, "-lvulkan"), **shaders()}


@pytest.fixture
def target(make_target, direct, files):
    return make_target(files, link=direct, facts=HOST)


def error_of_fault(dispatch):
    return pytest.approx(dispatch / (1e-5 + 1e-3 * (dispatch / 2 + 1)))


def errors_of(ways):
    """Were each to have its fault."""
    faults = [fault for way in ways for fault in ([False, True] if way in TWICE else [True])]
    return {number: error_of_fault(number) if fault else 0 for number, fault in enumerate(faults, 1)}


def with_faults(ways):
    return " ".join(f"{way}!" for way in ways)


def arrays(target, difference):
    return {name: np.load(BytesIO(target.blobs.read(digest))) for name, digest in difference.files.items()}


def test_every_way_to_bind_and_submit_is_captured_with_valid_vulkan(make_target, files, tmp_path):
    ways = ONCE + TWICE + PUSHED
    env = {"PUSH": "1", "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"}
    with direct_devices({"lavapipe": 1}, tmp_path / "home") as links:
        target = make_target(files, link=links["lavapipe-1"], facts=HOST)
        sound = playing(target, " ".join([*ways, "image"]), env=env, validation=True)
        found = search(sound, playing(target, f"{with_faults(ways)} image", env=env))
    assert found.outcomes == {"passed"}, found.passes[0][0].message
    assert found.errors == errors_of(ways) | {17: 0}
    assert (len(found.passes), found.last.parting, found.passes[0][1].gpu_use.dispatches) == (1, None, 17)


def test_a_difference_comes_with_its_values_over_adb(make_target, files):
    target = make_target(files, facts=HOST)
    found = search(playing(target, "set set set"), playing(target, "set set! set!", env={"CLOSE": "1"}))
    difference = found.last.difference
    assert difference.model_dump(exclude={"files"}) == {
        "dispatch": 2,
        "shader": "step.spv",
        "inputs_agreed": True,
        "other_inputs": (),
        "binding": "binding 1",
        "resource": "buffer",
        "element": "float32",
        "shape": (64,),
        "values": 64,
        "off": 1,
        "index": 17,
        "position": (17,),
        "got": "4.0",
        "expected": "2.0",
    }
    saved = arrays(target, difference)
    assert saved["input_push_constants.npy"].tolist() == (64, 0)
    assert saved["input_binding_0.npy"][1:56].tolist() == [2] * 55
    outputs = [saved[f"output_binding_1_{side}.npy"] for side in ("suspect", "reference")]
    assert [(each.dtype, each.shape, each[17]) for each in outputs] == [("f4", (64,), 4), ("f4", (64,), 2)]


def test_an_image_is_compared_by_its_format(target):
    found = search(playing(target, "image image:packed"), playing(target, "image! image:packed"))
    difference = found.last.difference
    assert (difference.resource, difference.element, difference.shape) == ("image", "rgba16f", (4, 2, 8))
    assert (difference.values, difference.index, difference.position) == (256, 4 * 17 + 2, (1, 0, 2))
    saved = arrays(target, difference)
    output, source = saved["output_binding_1_suspect.npy"], saved["input_binding_0.npy"]
    assert (output.dtype, output[2, 0, 1].tolist(), source.shape) == ("f2", [0, 1, 2.5, 3], (8, 2, 4))
    assert "In image.spv, binding 0 is not captured: its format, VkFormat 122, is not known." in found.gaps


def test_other_work_parts_the_sides_and_the_rest_is_still_compared(target):
    found = search(playing(target, "set set array"), playing(target, "wide texels array!"))
    assert found.last.parting.model_dump() == {
        "dispatch": 2,
        "suspect": "texels.spv",
        "reference": "step.spv",
    }
    assert (found.errors, found.last.difference.binding) == ({1: 0, 3: error_of_fault(3)}, "binding 0[1]")
    found = search(playing(target, "set"), playing(target, "idle"))
    assert (found.last.parting.suspect, found.last.difference.off) == ("step.spv in 0x1x1 groups", 56)


def test_what_was_captured_outlasts_a_crash_and_a_hang(target):
    sound = playing(target, "set set")
    found = search(sound, playing(target, "set! wait crash"))
    assert (found.outcomes, found.last.difference.dispatch) == ({"passed", "crashed"}, 1)
    assert found.last.parting.model_dump() == {"dispatch": 2, "suspect": "", "reference": "step.spv"}
    found = search(sound, playing(target, "set hang", timeout="2s"))
    assert (found.outcomes, found.errors) == ({"passed", "timeout"}, {1: 0})
    assert found.gaps == ["On the suspect, dispatch 2, step.spv, is the first that was not seen to finish."]


def test_a_model_over_the_budget_is_narrowed_down_in_passes(target):
    budget_bytes = 512 << 10
    sound, faulty = (playing(target, f"model:30:4096:{fault}") for fault in (0, 20))
    found = search(sound, faulty, budget_bytes=budget_bytes)
    difference = found.last.difference
    assert (difference.dispatch, difference.index, difference.inputs_agreed) == (20, 17, True)
    assert (len(found.passes), [found.errors[number] for number in range(1, 20)]) == (3, [0] * 19)
    assert max(side.captured.transferred_bytes for sides in found.passes for side in sides) < budget_bytes
    found = search(sound, faulty, faulty, sound, budget_bytes=budget_bytes)
    assert (found.last.difference.dispatch, found.last.difference.inputs_agreed) == (20, None)
    assert found.gaps == ["Dispatch 20 differed in one pass, and not when it was captured again."]


def test_outputs_that_are_bound_to_the_end_of_an_arena_are_kept_as_far_as_they_are_written(target):
    sound, faulty = (playing(target, f"model:60:4096:{fault}:open") for fault in (0, 40))
    found = search(sound, faulty, budget_bytes=4 << 20)
    assert (found.last.difference.dispatch, found.last.difference.inputs_agreed) == (40, True)
    assert (len(found.passes), [found.errors[number] for number in range(1, 40)]) == (4, [0] * 39)
    assert found.gaps == ["In model.spv, binding 1 is over the budget, so only its start is compared."]


def test_an_output_over_the_budget_is_listed_and_never_counts_as_compared(target):
    side = playing(target, "model:1:65536:0")
    found = search(side, side, budget_bytes=512 << 10)
    assert found.errors == {}
    assert found.gaps == ["In model.spv, binding 1 is over the budget, so only its start is compared."]


def test_a_shader_with_addresses_is_listed_and_counts_only_if_it_differs(target):
    found = search(playing(target, "address address"), playing(target, "address address!"))
    assert (found.errors, found.last.difference.inputs_agreed) == ({2: error_of_fault(2)}, None)
    assert "What address.spv reaches by buffer device addresses is not captured." in found.gaps


def test_a_commands_processes_are_counted_through(target):
    def twice(second):
        return Side(target, {"command": ["sh", "-c", f"./steps set; ./steps set {second}"]})

    assert search(twice("set"), twice("set!")).errors == {1: 0, 2: 0, 3: error_of_fault(2)}


def test_a_frameworks_set_up_is_not_counted(make_target, direct, compile_cpp, misbehaving):
    scenes = compile_cpp(stage.SCENES, "-shared", "-fPIC", "-lvulkan", "-pthread")
    target = make_target({"scenes.so": scenes, "t": misbehaving, **stage.shaders()}, link=direct, facts=HOST)

    def after_set_up(last):
        scene = f"@dispatch:a draw dispatch:{last} submit"
        env = {"TESTS": f"A.one={scene}", "GLOBAL_SET_UP": f"@dispatch:{last} submit"}
        return Side(target, {"gtest": "t", "env": env}, "A.one")

    found = search(after_set_up("b"), after_set_up("c"))
    assert found.last.parting.model_dump() == {"dispatch": 2, "suspect": "c.spv", "reference": "b.spv"}
    assert (found.errors, found.gaps) == ({1: 0}, ["Draws are not captured; the test made 1."])


def test_the_native_code_is_sound_under_sanitizers(
    make_target, direct, files, compile_cpp, tmp_path, monkeypatch
):
    flags, folder = stage.SANITIZERS["address"], tmp_path / "sanitized"
    folder.mkdir()
    build_capturing_with("g++", folder, "-O0", "-Wall", "-Wextra", "-Werror", *flags)
    monkeypatch.setattr(
        tracer, "with_capturing", lambda kit, _: kit.model_copy(update={"layers": (str(folder),)})
    )
    target = make_target(files | {"steps": compile_cpp(STEPS, "-lvulkan", flags[0])}, link=direct, facts=HOST)
    ways, env = ONCE + TWICE, {"ASAN_OPTIONS": "detect_leaks=0", "CLOSE": "1"}
    found = search(
        *(playing(target, f"{words} image", env=env) for words in (" ".join(ways), with_faults(ways)))
    )
    assert (found.outcomes, found.errors) == ({"passed"}, errors_of(ways) | {15: 0})


def test_a_program_that_cannot_be_captured_says_why(target):
    def failure(*command):
        return Side(target, {"command": command}).attempt(Capture()).captured.failure

    assert "1 of its 1 dispatches came from a process" in failure(
        "env", "-u", "TESTRACK_CAPTURE", "./steps", "set"
    )
    assert "without the tracer's variables" in failure("env", "-i", "/bin/true")


def test_a_phone_captures_through_the_stand_in(make_target, files, compile_cpp, pytestconfig, monkeypatch):
    ndk = make_ndk(pytestconfig.cache.mkdir("ndk")).parent
    monkeypatch.setenv("ANDROID_NDK", str(ndk))
    target = make_target(files | {"steps": compile_cpp(STEPS, f"-L{ndk}", "-lvulkan")}, **PHONE)
    ways = ONCE + TWICE
    assert search(playing(target, " ".join(ways)), playing(target, with_faults(ways))).errors == errors_of(
        ways
    )
