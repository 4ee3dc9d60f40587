import json
from pathlib import Path

import pytest

from testrack.agent import doctor
from testrack.agent.programs import obstacles
from testrack.agent.programs.catalog import FOR_EVERY_RUN
from testrack.core.errors import ToolError


def by_name():
    return {check.name: check for check in doctor.checks()}


def failing(found):
    return [name for name, check in found.items() if check.required and not check.ok]


@pytest.fixture
def empty(tmp_path, monkeypatch):
    """Hides every program, and gives the folder that is now PATH."""

    def hide(system):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setattr(obstacles, "system", lambda: {"ID": system, "PRETTY_NAME": system})
        return tmp_path

    return hide


def test_a_host_that_is_set_up_passes_and_names_the_transport():
    found = by_name()
    assert failing(found) == []
    assert "llvmpipe" in found["lavapipe"].detail
    assert ("over adb" in found["transport"].detail) == found["sandbox"].ok


def test_without_user_namespaces_a_run_is_direct_and_nothing_fails(monkeypatch):
    def refuse():
        raise ToolError("No sandbox can be made here")

    monkeypatch.setattr(doctor, "require_sandbox", refuse)
    found = by_name()
    assert (failing(found), found["sandbox"].ok) == ([], False)
    assert "by --direct" in found["transport"].detail


def test_what_is_missing_comes_with_its_remedy(empty):
    empty("debian")
    found = by_name()
    for name, remedy in {"adbd": "testrack setup", "sandbox": "testrack setup", "glslc": "install"}.items():
        assert not found[name].ok
        assert remedy in found[name].detail
    assert failing(found) == [*FOR_EVERY_RUN, "transport"]


def test_setup_is_not_the_advice_where_it_cannot_help(empty):
    empty("fedora")
    obstacles.remember("redis-server", "the network is down")
    found = by_name()
    assert "adbd, mksh, toybox are missing for the adb sandbox: only Debian" in found["sandbox"].detail
    assert "`testrack setup`" not in found["adbd"].detail
    assert "the network is down" in found["redis-server"].detail


def test_a_program_whose_library_is_gone_fails(empty):
    program = empty("debian") / "adbd"
    program.write_bytes(Path("/bin/sh").read_bytes().replace(b"libc.so.6", b"libX.so.6"))
    program.chmod(0o755)
    assert "libX.so.6" in by_name()["adbd"].detail


def test_a_broken_swiftshader_is_not_made_up_for_by_lavapipe(tmp_path, monkeypatch):
    (tmp_path / "libvk_swiftshader.so").write_text("SwiftShader Device")
    monkeypatch.setenv("TESTRACK_SWIFTSHADER", str(tmp_path))
    found = by_name()
    assert (found["lavapipe"].ok, failing(found)) == (True, ["swiftshader", "transport"])


def test_a_cache_that_cannot_be_looked_into_is_an_empty_one(empty, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(empty("debian") / ("x" * 300)))  # Root may read any other.
    assert "run `testrack setup`" in by_name()["redis-server"].detail


def test_a_driver_that_gives_no_gpu_does_not_count(tmp_path, monkeypatch):
    (tmp_path / "lvp.so").write_text("not a library")
    icd = {"library_path": "./lvp.so", "api_version": "1.1.0"}
    (tmp_path / "lvp_icd.json").write_text(json.dumps({"file_format_version": "1.0.0", "ICD": icd}))
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "lvp_icd.json"))
    monkeypatch.setenv("TESTRACK_SWIFTSHADER", str(tmp_path / "lvp.so"))
    found = by_name()
    assert "gives no GPU" in found["lavapipe"].detail
    assert failing(found) == ["swiftshader", "transport"]
