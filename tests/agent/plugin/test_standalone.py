"""pytest as a user starts it."""

import os
import subprocess
import sys
from textwrap import dedent
from xml.etree import ElementTree

import pytest

from tests.core.vulkan.shaders import int8

ROUTED = """
    import os, pytest

    @pytest.fixture(autouse=True)
    def worker(request):
        request.node.user_properties.append(("worker", os.environ.get("PYTEST_XDIST_WORKER", "none")))

    @pytest.mark.needs_shaders("int8.spv")
    @pytest.mark.parametrize("number", range(3))
    def test_int8(device, number):
        assert device.profile.driver == "lavapipe"

    @pytest.mark.needs_features("shaderStorageImageArrayDynamicIndexing")
    def test_indexing(device):
        assert device.run("hostname").stdout.strip() == device.name == "swiftshader-1"
        if "PYTEST_XDIST_WORKER" in os.environ:
            assert os.environ["VK_DRIVER_FILES"].endswith("swiftshader.json")

    @pytest.mark.needs_shaders("int8.spv")
    @pytest.mark.needs_features("shaderStorageImageArrayDynamicIndexing")
    def test_both(device): ...

    @pytest.mark.needs_shaders("absent.spv")
    def test_unbuilt(device): ...
"""


@pytest.fixture
def run_pytest(tmp_path):
    def run(source, *args, **env):
        (tmp_path / "test_it.py").write_text(dedent(source))
        (tmp_path / "int8.spv").write_bytes(int8())
        env |= {"TESTRACK_HOME": str(tmp_path / "home"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        command = [sys.executable, "-m", "pytest", "-p", "testrack", "-p", "xdist", "--junitxml=junit.xml"]
        return subprocess.run(
            [*command, *args], cwd=tmp_path, env=inherited | env, capture_output=True, text=True, timeout=200
        )

    return run


def assert_routed(done, junit):
    """Gives the pairs of worker and device that ran tests."""
    assert "4 passed, 1 skipped, 1 error" in done.stdout
    assert "there is no SPIR-V at absent.spv" in done.stdout
    report = ElementTree.parse(junit)
    reason = report.find(".//skipped").get("message")
    assert "lavapipe-1 lacks shaderStorage" in reason
    assert "swiftshader-1 cannot run int8.spv" in reason
    cases = [{each.get("name"): each.get("value") for each in case} for case in report.iter("properties")]
    return {(case["worker"], case["device"]) for case in cases if "device" in case}


def test_each_worker_owns_a_device_and_gets_the_tests_that_it_can_run(run_pytest, tmp_path):
    done = run_pytest(ROUTED, "-n", "9", "--testrack-virtual", "swiftshader,lavapipe")
    assert "2 workers" in done.stdout
    assert assert_routed(done, tmp_path / "junit.xml") == {("gw0", "lavapipe-1"), ("gw1", "swiftshader-1")}


def test_without_workers_a_test_still_finds_its_device(run_pytest, tmp_path):
    done = run_pytest(ROUTED, "--testrack-virtual=swiftshader,lavapipe")
    assert assert_routed(done, tmp_path / "junit.xml") == {("none", "lavapipe-1"), ("none", "swiftshader-1")}


def test_an_attached_device_passes_to_the_worker_that_replaces_a_crashed_one(run_pytest, swiftshader):
    source = """
        import os
        def test_crashes(device): os._exit(1)
        def test_after(device): device.run("true")
    """
    done = run_pytest(source, "-n", "auto", "--testrack", ANDROID_ADB_SERVER_PORT=str(swiftshader.adb_port))
    assert "1 worker [2 items]" in done.stdout
    assert "1 failed, 1 passed" in done.stdout


def test_a_device_that_restarts_fails_only_the_running_test(run_pytest):
    source = """
        def test_kills_adbd(device):
            device.run(["sh", "-c", "kill -9 $(cut -d' ' -f4 /proc/$PPID/stat); sleep 600"], check=False)
        def test_after(device): device.run("true")
    """
    done = run_pytest(source, "--testrack-virtual=swiftshader")
    assert "DisconnectedError" in done.stdout
    assert "1 failed, 1 passed" in done.stdout


def test_a_bad_request_is_a_usage_error(run_pytest):
    done = run_pytest("", "--testrack-virtual=swiftshader=0")
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "is not a driver with a count" in done.stderr


def test_a_project_may_have_packages_with_common_names(run_pytest, tmp_path):
    for name in ("jobs", "orchestrator", "device_agent", "core", "agent"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("OWNER = 'project'")
    source = """
        import agent, core, device_agent, jobs, orchestrator
        def test_it(device):
            assert {each.OWNER for each in (agent, core, device_agent, jobs, orchestrator)} == {"project"}
            assert device.run("hostname").stdout.strip() == device.name
    """
    assert "1 passed" in run_pytest(source, "--testrack-virtual=swiftshader").stdout


def test_without_the_option_nothing_is_imported_offered_or_skipped(run_pytest, tmp_path):
    (tmp_path / "other_plugin.py").write_text("import pytest\n@pytest.fixture\ndef device(): return 'cuda'")
    source = """
        import sys, pytest
        @pytest.mark.needs_features("nonsense")
        def test_it(device):
            assert device == "cuda"
            ours = {name for name in sys.modules if name.startswith(("testrack.", "pydantic"))}
            assert ours == {"testrack.agent", "testrack.agent.plugin", "testrack.agent.plugin.entry"}
    """
    done = run_pytest(source, "-p", "other_plugin", "--strict-markers")
    assert "1 passed" in done.stdout
    assert not (tmp_path / "home").exists()
