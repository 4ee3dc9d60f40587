"""`validation: true`, with Khronos's real layer."""

import pytest

from testrack.agent.tracer import validating
from testrack.agent.tracer.building import TracerError
from testrack.core.errors import ToolError
from testrack.core.outcomes import Cause
from tests.agent.plugin.test_suite import NO_OTHER_PLUGINS
from tests.agent.tracer.stage import faking

VUID = "VUID-VkFenceCreateInfo-flags-parameter"


@pytest.mark.parametrize("transport_name", ["swiftshader", "direct"])
def test_an_error_fails_the_test_that_caused_it_however_often_it_came_before(run_script):
    script = f"A.fine=@dispatch:a submit;A.many=@{'invalid ' * 12};"
    script += "A.captures=capture,@invalid,captured_nothing;A.cpu=pass"
    attempts, troubles = run_script(script, validation=True)
    assert ([each.cause for each in attempts], troubles) == (
        [None, Cause.VALIDATION, Cause.VALIDATION, None],
        [],
    )
    assert all(each.message.startswith(f"Validation error {VUID}: ") for each in attempts[1:3])
    assert all(len(each.message.splitlines()) == 1 for each in attempts[1:3])


def test_it_works_beside_the_programs_own_messenger_and_layers(run_script):
    env = faking() | {
        "MESSENGER": "1",
        "VK_INSTANCE_LAYERS": "VK_LAYER_TEST_faults:VK_LAYER_KHRONOS_validation",
    }
    (attempt,), _ = run_script("A.one=@invalid", env, validation=True)
    assert (attempt.cause, attempt.log.count(f"heard {VUID}".encode())) == (Cause.VALIDATION, 1)


def test_a_leak_that_shows_at_exit_is_the_suites_trouble(run_script):
    attempts, (trouble,) = run_script("A.one=@allocate:64;A.two=pass", {"AT_EXIT": "@close"}, validation=True)
    assert [each.outcome for each in attempts] == ["passed"] * 2
    assert "outside its tests" in trouble and "VUID-vkDestroyDevice-device-" in trouble


def test_pytests_own_process_is_validated(run_suite):
    files = {"t/test_it.py": b"import ctypes\ndef test_it(): ctypes.CDLL('./scenes.so').play(b'invalid')"}
    attempts, _ = run_suite(
        ["t/test_it.py::test_it"], files=files, pytest="t", env=NO_OTHER_PLUGINS, validation=True
    )
    assert [VUID in each.message for each in attempts.values()] == [True]


def test_a_program_that_goes_round_the_layers_does_not_pass(run_script):
    (attempt,), _ = run_script("A.one=@unset:XDG_CONFIG_DIRS invalid", validation=True)
    assert attempt.message.startswith("`validation` could not be applied: the driver")


def test_a_layer_that_is_missing_or_left_out_is_the_farms_error(run_script, monkeypatch):
    with pytest.raises(TracerError, match="left the validation layer out"):
        run_script("A.one=@device", {"VK_LOADER_LAYERS_DISABLE": "*validation"}, validation=True)

    def fail(*_, say):
        raise ToolError("validation is missing")

    monkeypatch.setattr(validating, "provide", fail)
    with pytest.raises(TracerError, match="asks for `validation`, but validation is missing"):
        run_script("A.one=pass", validation=True)
