"""Real pytest processes, bound to a real virtual device."""

from textwrap import dedent

import psutil
import pytest

from testrack.agent.batch import execute
from testrack.agent.deploy.transfer import deploy
from testrack.agent.errors import DisconnectedError
from testrack.agent.execution.runner import Target
from testrack.agent.programs import locate
from testrack.agent.virtual.rack import virtual_devices
from testrack.core.devices import Facts
from testrack.core.outcomes import Cause, Outcome
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle, File
from testrack.core.wire.events import Trouble
from testrack.core.wire.work import Order, Payload
from tests.agent.virtual.probing import eventually
from tests.agent.work import suite_work
from tests.core.vulkan.shaders import int8

NO_OTHER_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
HEADER = "import logging, os, subprocess, sys, time, pytest\n"


@pytest.fixture
def job(swiftshader, tmp_path):
    """Gives the events of a suite whose `t/test_it.py` is `source`. `tests` are names in that file."""

    def events(source, tests=None, *, files=(), link=None, order=lambda: Order.CONTINUE, **keys):
        blobs = BlobStore(tmp_path / "blobs")
        contents = {"t/test_it.py": (HEADER + dedent(source)).encode(), **dict(files)}
        stored = {name: File(sha256=blobs.put([data]), size=len(data)) for name, data in contents.items()}
        payload = Payload(workdir=str(tmp_path), bundle=blobs.put_bundle(Bundle(files=stored)), paths=(".",))
        link = link or swiftshader.links["swiftshader-1"]
        deployed = deploy(link, payload, blobs, limit_bytes=1 << 30)
        target = Target(
            name="leased",
            link=link,
            facts=Facts(platform="linux-x86_64", abis=("x86_64",)),
            folder=deployed.folder,
            bundle=deployed.bundle,
            blobs=blobs,
            storage_limit_bytes=1 << 20,
            order=order,
            check=lambda: None,
        )
        ids = tests and tuple(f"t/test_it.py::{test}" for test in tests)
        work = suite_work(ids, pytest="t", env=NO_OTHER_PLUGINS | keys.pop("env", {}), **keys)
        return execute(target, work.model_copy(update={"payload": payload}))

    return events


def is_running(word):
    return any(word in (process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"]))


def test_the_host_side_of_a_test_gets_the_driver_of_its_virtual_device(job, transport):
    source = """
        def test_both_sides(device):
            here = subprocess.check_output([os.environ["INFO"], "--summary"], text=True)
            assert ("SwiftShader" in here, here.count("deviceName")) == (True, 1)
            assert "SwiftShader" in device.run(["vulkaninfo", "--summary"]).stdout
    """
    env = {"INFO": str(locate.program("vulkaninfo"))}
    (attempt,) = job(source, ["test_both_sides"], link=transport, env=env)
    assert attempt.outcome is Outcome.PASSED, attempt.message


def test_the_list_has_stable_ids_and_markers_and_obeys_filter_and_args(job):
    source = """
        @pytest.mark.needs_shaders("./int8.spv")
        @pytest.mark.needs_features("SHADERINT8")
        def test_marked(): ...
        @pytest.mark.parametrize("path", [__file__])
        def test_path(path): ...
        def test_filtered(): ...
        def test_deselected(): ...
    """
    files = {"int8.spv": int8(), "t/test_absent.py": b"import pytest; pytest.importorskip('not_installed')"}
    (listed,) = job(source, files=files, filter="t/*-*::test_filtered", args=["-k", "not deselected"])
    marked = "t/test_it.py::test_marked"
    assert listed.tests == (marked, "t/test_it.py::test_path[t/test_it.py]", "t/test_absent.py")
    assert (listed.needs_shaders, listed.needs_features) == (
        {marked: ("int8.spv",)},
        {marked: ("shaderInt8",)},
    )


def test_a_collection_error_is_one_trouble_and_no_test_passes(job):
    trouble, attempt = job("def test_a(): ...", ["test_a"], files={"t/test_bad.py": b"import not_installed"})
    assert trouble.blame == "suite"
    assert "No module named 'not_installed'" in trouble.message
    assert attempt.outcome is Outcome.NOT_RUN


def test_each_test_gets_its_own_outcome_message_and_log(job, monkeypatch):
    monkeypatch.setenv("TESTRACK_TOKEN", "secret")
    source = """
        import atexit
        atexit.register(os._exit, 9)
        @pytest.fixture
        def no_setup(): raise OSError("no set-up")
        @pytest.fixture
        def no_teardown():
            yield
            raise OSError("no tear-down")
        def passes(device):
            assert device.name == "leased"
            assert device.run(["cat", "data/in"]).stdout == open("data/in").read() == "deployed"
            assert (os.environ.get("TESTRACK_TOKEN"), os.environ["GIVEN"]) == (None, "a b")
        def fails():
            os.write(2, b"from C\\xff\\n")
            logging.warning("logged")
            assert 1 + 1 == 3, "odd \\udcff"
        def setup_error(no_setup): ...
        def teardown_error(no_teardown): ...
        def skips(): pytest.skip("not today")
        @pytest.mark.xfail(reason="bug")
        def xfails(): assert False
        @pytest.mark.xfail(strict=True)
        def xpasses(): ...
        @pytest.mark.needs_features("shaderInt9")
        def mistyped(): ...
        def segfaults(device): device.run(["sh", "-c", "kill -SEGV $$"])
        def loses_gpu(device): device.run(["sh", "-c", "echo VK_ERROR_DEVICE_LOST; exit 1"])
        def overfills(device, tmp_path):
            (tmp_path / "model").write_bytes(bytes(2 << 20))
            device.push(tmp_path / "model")
    """
    expected = {
        "passes": (Outcome.PASSED, ""),
        "fails": (Outcome.FAILED, "t/test_it.py:18: AssertionError: odd"),
        "setup_error": (Outcome.FAILED, "In set-up: t/test_it.py:6: OSError: no set-up"),
        "teardown_error": (Outcome.FAILED, "In tear-down: "),
        "skips": (Outcome.SKIPPED, "not today"),
        "xfails": (Outcome.SKIPPED, "Failed as expected: bug"),
        "xpasses": (Outcome.FAILED, "XPASS(strict)"),
        "mistyped": (Outcome.FAILED, 'did you mean "shaderInt8"'),
        "segfaults": (Outcome.CRASHED, "Crashed with SIGSEGV"),
        "loses_gpu": (Outcome.FAILED, "Vulkan device was lost"),
        "overfills": (Outcome.FAILED, "raise storage_limit"),
        "absent": (Outcome.NOT_RUN, "did not collect"),
    }
    files = {"data/in": b"deployed", "pytest.ini": b"[pytest]\npython_functions = *\naddopts = -x\n"}
    *events, trouble = job(source, expected, files=files, env={"GIVEN": "a b"}, trace=False)
    attempts = dict(zip(expected, events, strict=True))
    for name, (outcome, words) in expected.items():
        assert (attempts[name].outcome, words in attempts[name].message) == (outcome, True), attempts[name]
    assert attempts["passes"].log == b"leased$ cat data/in\ndeployed"
    assert attempts["passes"].duration_s > 0
    assert all(words in attempts["fails"].log for words in (b"from C\xff", b"logged", b"assert 1 + 1 == 3"))
    assert attempts["loses_gpu"].cause is Cause.DEVICE_LOST
    assert isinstance(trouble, Trouble)
    assert trouble.message.startswith("pytest ended with status 9 after its tests.")


def test_an_exit_or_a_hang_is_blamed_on_its_test_and_the_rest_still_run(job, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option\n")
    (tmp_path / "conftest.py").write_text("raise ImportError('pytest looked above its folder')")
    source = """
        def test_exits():
            subprocess.Popen(["sleep", "70001"])
            print("last words")
            os._exit(0)
        def test_hangs(): time.sleep(600)
        def test_after(): ...
    """
    exits, hangs, after = job(source, ["test_exits", "test_hangs", "test_after"], timeout="2s")
    assert exits.outcome is Outcome.CRASHED
    assert exits.message == "pytest ended with status 0 during the test.\nlast words"
    assert (hangs.outcome, b"in test_hangs" in hangs.log) == (Outcome.TIMEOUT, True)
    assert after.outcome is Outcome.PASSED
    eventually(lambda: not is_running("70001"))
    assert not list(tmp_path.glob("testrack-*"))


def test_yield_ends_after_the_running_test_and_tears_down(job, tmp_path):
    source = f"""
        @pytest.fixture(scope="module", autouse=True)
        def shared():
            yield
            os.mkdir({str(tmp_path / "torn down")!r})
        def test_a(): os.mkdir({str(tmp_path / "began")!r})
        def test_b(): ...
    """
    began = (tmp_path / "began").exists
    (only,) = job(source, ["test_a", "test_b"], order=lambda: Order.YIELD if began() else Order.CONTINUE)
    assert only.outcome is Outcome.PASSED
    assert (tmp_path / "torn down").exists()


def test_stop_ends_the_program_on_the_device(job):
    source = "def test_a(device): device.run(['sleep', 70002])"
    events = job(source, ["test_a"], order=lambda: Order.STOP if is_running("70002") else Order.CONTINUE)
    assert list(events) == []
    eventually(lambda: not is_running("70002"))


def test_a_lost_device_is_not_the_tests_fault_even_if_the_test_hides_it(job, tmp_path):
    source = """
        def test_a(device):
            try: device.run(["sleep", 70003])
            except Exception: pass
    """
    with virtual_devices({"swiftshader": 1}, tmp_path / "home") as rack:

        def unplug():
            if is_running("70003"):
                rack.devices[0].service.kill()
            return Order.CONTINUE

        events = job(source, ["test_a"], link=rack.links["swiftshader-1"], order=unplug)
        attempt = next(events)
        assert (attempt.outcome, attempt.cause) == (Outcome.NOT_RUN, Cause.DISCONNECTED)
        with pytest.raises(DisconnectedError):
            next(events)


def test_a_forked_child_that_returns_does_not_answer_for_its_parent(job):
    (attempt,) = job("def test_it(): assert not (os.fork() and os.wait())", ["test_it"])
    assert attempt.outcome is Outcome.FAILED


def test_a_project_that_turns_off_garbage_collection_finds_it_off(job):
    files = {"t/conftest.py": b"import gc; gc.disable()"}
    [attempt] = job("import gc\ndef test_it(): assert not gc.isenabled()", ["test_it"], files=files)
    assert attempt.outcome is Outcome.PASSED, attempt.message
