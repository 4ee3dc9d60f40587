"""An ordinary CMake project with libraries of its own gives CTest's outcomes on a device, test for test."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.end_to_end.desk import Desk

PROJECT = Path(__file__).with_name("ordinary")
OUTCOMES = {"Passed": "passed", "Failed": "failed", "Skipped": "skipped", "Timeout": "timeout"}
OUTCOMES |= {
    "Not Run (Disabled)": "skipped",
    "Not Run": "not_run",
    "Exception": "crashed",
    "Subprocess": "crashed",
}
TOOLCHAIN = "set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_CROSSCOMPILING_EMULATOR no-such-qemu -L /sysroot)\n"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The project, with a build folder beside it."""
    desk = Desk(tmp_path_factory.mktemp("ordinary"))
    desk.copy(PROJECT, ".")
    folder = desk.project.with_name("its build")
    for argv in (["cmake", "-GNinja", "-S", desk.project, "-B", folder], ["cmake", "--build", folder]):
        subprocess.run(argv, check=True, capture_output=True, timeout=240)
    return desk, folder


def by_ctest(folder, *options):
    log = subprocess.run(["ctest", *options], cwd=folder, capture_output=True, text=True, timeout=240).stdout
    rows = re.findall(rf"Test +#\d+: (.*?) \.\.+[ *]*({'|'.join(map(re.escape, OUTCOMES))})", log)
    return {name: OUTCOMES[word] for name, word in rows}


def test_a_build_folder_needs_no_job_and_gives_ctests_outcomes(built):
    desk, folder = built
    run = desk.run(job=folder, virtual="swiftshader=2").expect(1)

    assert not (folder / "Testing").exists()
    assert run.outcomes == by_ctest(folder)
    assert len(set(run.outcomes.values())) == 6
    assert run.report["problems"] == []
    assert run.results["script"]["binary_sha256"] != run.results["fails"]["binary_sha256"]


def test_labels_choose_as_ctest_does_and_discovered_cases_share_a_process(built):
    desk, folder = built
    desk.job({"all": {"ctest": "build", "args": ["-L", "unit"]}}, inputs={"build": "../its build"})
    run = desk.run().expect(1)

    assert run.outcomes == by_ctest(folder, "-L", "unit")
    logs = [run.results[f"unit:Engine.{name}"]["attempts"][0]["log"] for name in ("answers", "initializes")]
    assert len({(desk.out / log).read_text() for log in logs}) == 1  # Each prints its process id.


def test_a_dry_run_sees_for_which_processor_ctests_programs_are(desk):
    desk.write("CMakeLists.txt", "project(p NONE)\nenable_testing()\nadd_test(t ${CMAKE_SOURCE_DIR}/t)")
    link = ["aarch64-linux-gnu-gcc", "-xc", "/dev/null", "-shared", "-o", "t"]
    for argv in (link, ["cmake", "-Bbuild"]):
        subprocess.run(argv, cwd=desk.project, check=True, capture_output=True, timeout=60)
    assert "the program is for arm64-v8a" in desk.run("--dry-run", job="build").expect(3).stdout


def test_one_test_brings_its_fixtures(built):
    desk, folder = built
    run = desk.run("--test", "depends", job=folder).expect(0)
    assert list(run.outcomes) == ["makes", "fills", "depends", "removes"]


def test_a_cross_build_from_the_job_that_init_writes_lists_its_cases_on_the_device(built, desk):
    desk.copy(PROJECT, ".")
    desk.testrack("init").expect(0)
    job = desk.project / "testrack.yaml"
    desk.write("cross.cmake", TOOLCHAIN)
    cross = "cmake: {defines: {CMAKE_TOOLCHAIN_FILE: cross.cmake}}"
    job.write_text(job.read_text().replace("cmake: {}", cross))
    assert cross in job.read_text()
    job.write_text(job.read_text() + "    args: [-E, 'Engine.fails|^crashes']\n")

    run = desk.run(job=".").expect(1)

    expected = by_ctest(built[1], "-E", "Engine.fails|^crashes")
    expected["unit:Engine.DISABLED_waits"] = expected.pop("unit:Engine.waits")
    assert run.outcomes == expected


def test_what_cannot_be_carried_is_named(desk, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/tool").symlink_to("/bin/true")
    (tmp_path / "model.bin").write_text("weights")
    desk.write("data.txt", "")
    desk.write("compiled_in.sh", "#!/bin/sh\ncat '@CMAKE_SOURCE_DIR@/data.txt'", executable=True)
    desk.write(
        "CMakeLists.txt",
        f"""cmake_minimum_required(VERSION 3.22)
        project(odd NONE)
        enable_testing()
        add_test(NAME script COMMAND ${{CMAKE_COMMAND}} -P nothing.cmake)
        add_test(NAME tool COMMAND {tmp_path}/elsewhere/tool)
        add_test(NAME elsewhere COMMAND true WORKING_DIRECTORY {tmp_path}/elsewhere)
        add_test(NAME outside_file COMMAND grep weights {tmp_path}/model.bin)
        configure_file(compiled_in.sh compiled_in.sh)
        add_test(NAME compiled_in COMMAND ${{CMAKE_BINARY_DIR}}/compiled_in.sh)
        set_tests_properties(script PROPERTIES WILL_FAIL TRUE)
        set_tests_properties(outside_file PROPERTIES TIMEOUT_AFTER_MATCH "1;started")""",
    )
    desk.job({"all": {"build": "b", "ctest": "build"}}, builds={"b": {"cmake": {}}})
    run = desk.run().expect(1)

    expected = {
        "script": "not_run",
        "tool": "not_run",
        "elsewhere": "not_run",
        "outside_file": "passed",
        "compiled_in": "failed",
    }
    assert run.outcomes == expected
    assert run.results["script"]["message"].startswith("The device cannot start cmake")
    assert "outside the source" in run.results["elsewhere"]["message"]
    assert "which is on the host and not on the device" in run.results["compiled_in"]["message"]
    assert "the property TIMEOUT_AFTER_MATCH has no effect on a device: outside_file" in run.stdout
    assert desk.run("--direct", "--test", "tool").expect(0).outcomes == {"tool": "passed"}
