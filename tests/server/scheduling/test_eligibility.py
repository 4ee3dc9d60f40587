import subprocess

import pytest

from testrack.core.devices import Facts
from testrack.core.job_file.job import Selector
from testrack.core.job_file.kinds import read_suite
from testrack.core.vulkan.profile import NO_VULKAN
from testrack.core.vulkan.spirv import Needs
from testrack.server.scheduling.eligibility import Candidate, Fit, Requirement, fits
from testrack.server.scheduling.reasons import unmet_choices

PHONE = Facts(platform="android-x86_64", abis=("x86_64",), api=34, linux_loader=False)
HOST = Facts(platform="linux-x86_64", abis=("x86_64",))
WITHOUT_VULKAN = PHONE.model_copy(update={"profile": NO_VULKAN})
# Android's notes: of type 4 for memory tagging, and of type 1 with the API level.
NOTES = """
.section .note.android.ident, "a", @note
.balign 4
.long 8, 4, 4; .asciz "Android"; .long 99
.long 8, 132, 1; .asciz "Android"; .long {api}; .fill 128
.text
.globl _start
_start: ret
"""
DYNAMIC = ("-pie", "-Wl,--dynamic-linker=/system/bin/linker64")


def built_for(api, path, *flags):
    command = ["x86_64-linux-gnu-gcc", "-nostdlib", *flags, "-xassembler", "-", "-o", path]
    subprocess.run(command, input=NOTES.format(api=api).encode(), check=True, timeout=60)
    return path


@pytest.mark.parametrize(
    ("flags", "runs_on"),
    [([], [HOST]), (["-Wl,--dynamic-linker=/system/bin/linker64"], [PHONE]), (["-static"], [PHONE, HOST])],
)
def test_a_program_goes_only_where_its_dynamic_linker_is(tmp_path, flags, runs_on):
    command = ["x86_64-linux-gnu-gcc", *flags, "-xc", "-", "-o", tmp_path / "app"]
    subprocess.run(command, input=b"int main() {}", check=True, timeout=60)
    fit = Fit().for_programs([tmp_path / "app"])
    assert [facts for facts in (PHONE, HOST) if fit.objection("it", facts) is None] == runs_on


def test_what_a_selector_lists_in_vain_is_named():
    devices = [Candidate(1, "tern", 1, PHONE, 1, ready=True, free=True)]
    fit = Fit(selector=Selector(platform=("android", "linux"), name=("te*", "gull")))
    assert unmet_choices([fit], devices) == ["name gull", "platform linux"]


@pytest.mark.parametrize(
    ("api", "flags", "is_refused"),
    [(34, DYNAMIC, False), (35, DYNAMIC, True), (35, ("-static",), False), (10_000, DYNAMIC, False)],
)
def test_a_program_for_a_newer_android_is_kept_off_a_phone(tmp_path, api, flags, is_refused):
    objection = Fit().for_programs([built_for(api, tmp_path / "app", *flags)]).objection("it", PHONE)
    reason = "its API level is 34, and the program or one of its libraries is built for 35 (ANDROID_PLATFORM)"
    assert objection == (reason if is_refused else None)


def test_so_is_one_whose_library_is(tmp_path):
    (tmp_path / "script").write_text("#!/bin/sh\n")
    paths = [built_for(26, tmp_path / "app", *DYNAMIC), tmp_path / "script"]
    assert Fit().for_programs(paths).objection("it", PHONE) is None
    paths.append(built_for(35, tmp_path / "libengine.so", "-shared"))
    assert "is built for 35" in Fit().for_programs(paths).objection("it", PHONE)


@pytest.mark.parametrize(
    "keys",
    [
        {"shaders": "spv"},
        {"needs_shaders": "a.spv"},
        {"compare": {"output": "y", "reference": "mali"}},
        {"devices": {"hardware": True}},
        {"devices": {"vulkan": "1.0"}},
        {"devices": {"features": "shaderInt16"}},
    ],
)
def test_a_phone_without_vulkan_gets_no_suite_that_names_it(keys):
    assert fits(None, read_suite({"command": ["t"]}))[None].objection("it", WITHOUT_VULKAN) is None
    assert fits(None, read_suite({"command": ["t"], **keys}))[None].objection("it", WITHOUT_VULKAN)


def test_nor_a_program_that_links_it_nor_a_test_that_needs_a_shader(tmp_path):
    loader = built_for(26, tmp_path / "loader", "-shared", "-Wl,-soname,libvulkan.so")
    fit = Fit().for_programs([built_for(26, tmp_path / "app", *DYNAMIC, "-Wl,--no-as-needed", loader)])
    assert fit.objection("it", PHONE) is None
    assert fit.objection("it", WITHOUT_VULKAN) == "it has no Vulkan, which the suite uses"
    reason = Requirement(shaders={"a.spv": Needs(spirv="1.0")}).objection("it", WITHOUT_VULKAN)
    assert reason == "it cannot run a.spv: the device has no Vulkan"
