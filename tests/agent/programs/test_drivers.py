import json

import pytest

from testrack.agent.programs import drivers
from testrack.agent.virtual.offer import provide_vulkan
from testrack.core.errors import InputError, ToolError

GENUINE = "SwiftShader Device"


def lay_out(folder, content, stem="vk_swiftshader_icd", path="./libvk_swiftshader.so"):
    folder.mkdir(parents=True)
    (folder / "libvk_swiftshader.so").write_text(content)
    icd = {"library_path": path, "api_version": "1.0.5"}
    (folder / f"{stem}.json").write_text(json.dumps({"ICD": icd}), encoding="utf-8-sig")
    return folder / "libvk_swiftshader.so"


def test_a_browsers_swiftshader_is_found_behind_a_manifest_whose_library_is_gone(host):
    lay_out(host.folder / "system/usr/share/vulkan/icd.d", GENUINE).unlink()
    library = lay_out(host.folder / "system/usr/lib/chromium", GENUINE)
    assert drivers.driver("swiftshader").library == library


@pytest.mark.parametrize("tail", ["", "/ ", "/libvk_swiftshader.so", "/vk_swiftshader_icd.json"])
def test_where_the_user_points_comes_first(host, monkeypatch, tail):
    lay_out(host.folder / "system/usr/lib/chromium", GENUINE)
    library = lay_out(host.folder / "my build", GENUINE)
    monkeypatch.setenv("TESTRACK_SWIFTSHADER", f"{library.parent}{tail}")
    assert drivers.driver("swiftshader").library == library


@pytest.mark.parametrize("path", ["./libvk_swiftshader.so", "libvk_swiftshader.so"])
def test_the_loaders_variable_counts_whatever_the_manifest_is_called(host, monkeypatch, library, path):
    file = lay_out(host.folder / "pinned", "", stem="icd", path=path)
    file.write_bytes(library + GENUINE.encode())
    monkeypatch.setenv("LD_LIBRARY_PATH", str(file.parent))
    monkeypatch.setenv("VK_ICD_FILENAMES", str(file.with_name("icd.json")))
    assert drivers.driver("swiftshader").library == file


@pytest.mark.parametrize("content", ["llvmpipe", ""])
def test_another_driver_never_passes_for_swiftshader(host, monkeypatch, content):
    library = lay_out(host.folder / "system/usr/lib/chromium", content)
    with pytest.raises(ToolError, match="swiftshader is missing"):
        drivers.driver("swiftshader")
    lay_out(host.folder / "system/usr/share/vulkan/icd.d", GENUINE)
    for place in (library, host.folder / "absent"):
        monkeypatch.setenv("TESTRACK_SWIFTSHADER", str(place))
        with pytest.raises(InputError, match=r"TESTRACK_SWIFTSHADER is .*not SwiftShader"):
            drivers.driver("swiftshader")


def test_a_pinned_driver_that_is_not_there_is_passed_over_with_a_notice(host, monkeypatch):
    lay_out(host.folder / "system/usr/lib/chromium", GENUINE)
    (host.path / "vulkaninfo").touch(mode=0o755)
    monkeypatch.setenv("VK_ICD_FILENAMES", "/gone/vk_swiftshader_icd.json")
    provide_vulkan(["swiftshader"], host.say)
    assert host.said[0].startswith("Passing over /gone/vk_swiftshader_icd.json")
