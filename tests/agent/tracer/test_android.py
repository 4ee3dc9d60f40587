"""The stand-in libvulkan.so, on a phone that is itself a stand-in."""

import json

import pytest

from testrack.agent.tracer.building import TracerError
from testrack.builder.platforms import NDK_VARIABLES
from testrack.core.devices import Facts
from tests.agent.android import VKJSON, virtual_phone
from tests.agent.tracer.ndk import make_ndk
from tests.agent.tracer.stage import GPU, SCENES, shaders

PHONE = {"facts": Facts(platform="android-x86_64", abis=("x86_64",), api=34)}


@pytest.fixture(scope="session")
def ndk(pytestconfig):
    return make_ndk(pytestconfig.cache.mkdir("ndk")).parent


@pytest.fixture
def linked(ndk, compile_cpp, monkeypatch):
    for name in NDK_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    return compile_cpp(SCENES, f"-L{ndk}", "-lvulkan", "-pthread")


@pytest.fixture
def run(run_suite, linked):
    def run(*command, files=None, **keys):
        attempts, _ = run_suite(
            ["t"], command=command, files={"scenes": linked, **(files or {})}, target=PHONE, **keys
        )
        return attempts["t"]

    return run


def test_a_prebuilt_program_is_traced_with_the_ndk_of_the_phones_host(run, ndk, monkeypatch):
    monkeypatch.setenv("ANDROID_NDK", str(ndk))
    attempt = run("./scenes", "layers draw secondary:a submit:2 gpu:1 dispatch:b submit close", trace=True)
    assert (attempt.outcome, attempt.gpu_use.reason, attempt.gpu_use.gpus) == ("passed", "", (GPU,))
    assert attempt.gpu_use.shader_counts == {"a.spv": 4, "b.spv": 1, "fragment.spv": 2, "vertex.spv": 2}
    assert [run("./scenes", scene, trace=True).gpu_use.seen for scene in ("", "device")] == [
        "nothing",
        "device",
    ]
    assert "did not load libvulkan.so" in run("true", trace=True).gpu_use.reason


def test_a_phone_that_is_not_traced_says_what_to_do(run):
    assert "set `trace: true`" in run("true").gpu_use.reason
    assert "set ANDROID_NDK" in run("true", trace=True).gpu_use.reason
    assert "brings its own" in run("true", trace=True, files={"lib/libvulkan.so": b""}).gpu_use.reason
    with pytest.raises(TracerError, match="phones have no validation layer"):
        run("true", validation=True)


def test_a_build_brings_the_stand_in_for_the_suites_that_ask(desk, ndk, linked, tmp_path):
    desk.copy(linked, "made")
    for name, code in shaders().items():
        (desk.project / name).write_bytes(code)
    build = {
        "platform": "android-x86_64",
        "command": ["cp", "made", "scenes"],
        "env": {"ANDROID_NDK": str(ndk)},
    }
    asks = {
        "build": "phone",
        "command": ["./scenes", "dispatch:a submit"],
        "files": "a.spv",
        "uses_gpu": True,
    }
    desk.job({"asks": asks, "plain": {"build": "phone", "command": ["true"]}}, builds={"phone": build})
    with virtual_phone(tmp_path / "rack") as phone:
        phone.write("vkjson", json.dumps(VKJSON).replace("Adreno (TM) 740", GPU))
        desk.env |= {
            "ANDROID_ADB_SERVER_PORT": str(phone.rack.adb_port),
            "XDG_STATE_HOME": str(tmp_path / "state"),
        }
        results = desk.testrack("run", "job.yaml", "--out", desk.out).expect(0).results
    assert results["asks"]["gpu_use"]["shaders"] == ["a.spv"]
    assert results["plain"]["gpu_use"]["seen"] == "unobserved"
