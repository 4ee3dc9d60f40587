"""What CTest lists, and what travels with it."""

import os
import subprocess

import pytest

from testrack.builder.inputs import gather_inputs
from testrack.builder.origins import Origins
from testrack.cli.commands.init import init
from testrack.cli.projects import job_at
from testrack.core.ctest.listing import ROOT
from testrack.core.errors import InputError, ToolError
from testrack.core.job_file.kinds import read_suite
from testrack.core.wire.wants import CTestQuery, Wants
from tests.builder.projects import script, write

HEAD = "cmake_minimum_required(VERSION 3.22)\nproject(p NONE)\n"


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").mkdir()
    return tmp_path / "source"


def configure(source, lines, *options):
    write(source, {"CMakeLists.txt": HEAD + lines})
    argv = ["cmake", "-S", source, "-B", source / "build", *options]
    subprocess.run(argv, check=True, capture_output=True, timeout=60)


def listed(source, folder="build", **keys):
    """The listing, and the names of the files."""
    gathered = gather_inputs(Origins({".": source.resolve()}), [read_suite({"ctest": folder, **keys})], {})
    [listing] = gathered.listings.values()
    return listing, sorted(gathered.files)


def test_a_script_brings_the_files_beside_it_and_no_link_brings_cmakes_litter(source, tmp_path):
    write(source, {"tests/common.sh": "", "tests/deep/unused": "", "unused": ""})
    script(source / "tests/check", ". ${0%/*}/common.sh")
    (tmp_path / "link").symlink_to(source)
    configure(tmp_path / "link", "enable_testing()\nadd_test(t ${CMAKE_SOURCE_DIR}/tests/check)")
    assert listed(source)[1] == ["tests/check", "tests/common.sh"]


def test_a_script_at_the_top_of_the_source_brings_the_files_beside_it(source):
    write(source, {"check.py": "", "deep/unused": ""})
    configure(source, "enable_testing()\nadd_test(t python3 ${CMAKE_SOURCE_DIR}/check.py)")
    assert listed(source)[1] == ["CMakeLists.txt", "check.py"]


def test_interpreted_scripts_bring_what_they_import_and_a_virtual_environment_stays(source):
    write(source, dict.fromkeys(("t/a.py", "t/pkg/__init__.py", "t/deep/unused", ".venv/pyvenv.cfg"), ""))
    (source / ".venv/bin").mkdir()
    python = script(source / ".venv/bin/python", "")
    lines = f"""enable_testing()
        file(WRITE ${{CMAKE_BINARY_DIR}}/made.cmake "")
        add_test(a {python} {source}/t/a.py)
        add_test(b ${{CMAKE_COMMAND}} -DPYTHON={python} -P made.cmake)"""
    configure(source, lines)
    listing, files = listed(source)
    assert files == ["build/made.cmake", "t/a.py", "t/pkg/__init__.py"]
    assert listing.tests[0].command[0] == str(python)
    assert f"-DPYTHON={python}" in listing.tests[1].command


def test_a_relative_path_in_a_variable_or_an_option_travels(source):
    write(source, dict.fromkeys(("data/a", "data/b", "data/unused"), ""))
    properties = "set_tests_properties(t PROPERTIES ENVIRONMENT A=../data/a)"
    configure(source, f"enable_testing()\nadd_test(t cat -I./../data/b)\n{properties}")
    listing, files = listed(source)
    assert (listing.tests[0].command[1:], files) == (("-I./../data/b",), ["data/a", "data/b"])


def test_the_devices_path_follows_the_hosts(source, tmp_path):
    properties = f"ENVIRONMENT PATH=${{CMAKE_BINARY_DIR}}:{tmp_path}:/usr/bin"
    configure(source, f"enable_testing()\nadd_test(t cat)\nset_tests_properties(t PROPERTIES {properties})")
    listing, _ = listed(source)
    [test] = listing.tests
    assert test.environment == ()
    assert test.modifications == (f"PATH=path_list_prepend:{ROOT}/build:{tmp_path}:/usr/bin",)
    assert listing.notices == ()


def test_a_subfolder_has_the_configuration_that_was_built_last_and_says_so(source):
    write(source, {"sub/CMakeLists.txt": "add_test(NAME t COMMAND ${CMAKE_BINARY_DIR}/$<CONFIG>/t)"})
    configure(source, "enable_testing()\nadd_subdirectory(sub)", "-GNinja Multi-Config")
    for time, name in enumerate(("Debug", "Release"), start=1):
        (source / "build" / name).mkdir(exist_ok=True)
        os.utime(script(source / "build" / name / "t", ""), (time, time))

    listing, _ = listed(source, "build/sub")

    assert listing.programs() == ["build/Release/t"]
    assert "the tests of Release" in listing.notices[0]
    assert listed(source, "build/sub", args=["-C", "Debug"])[0].programs() == ["build/Debug/t"]


def test_init_without_cmake_says_so_and_writes_no_job(source, monkeypatch):
    write(source, {"CMakeLists.txt": HEAD})
    monkeypatch.setenv("PATH", str(source))
    with pytest.raises(ToolError, match="cmake is not on PATH"):
        init(source)
    assert not (source / "testrack.yaml").exists()


def test_tests_that_only_a_subfolder_enables_are_found(source):
    write(source, {"tests/CMakeLists.txt": "enable_testing()\nadd_test(t cat)"})
    configure(source, "add_subdirectory(tests)")
    for folder in ("build", "build/tests"):
        assert job_at(source / folder, ()).job.suites["ctest"].ctest == "build/tests"
    with pytest.raises(InputError, match="name build/tests"):
        listed(source)


def test_a_build_folder_where_ctest_has_none_is_searched_for_programs_unless_it_has_a_job(source):
    configure(source, "enable_testing()")
    with pytest.raises(InputError, match="no test program is there"):
        job_at(source / "build", ())
    write(source, {"build/testrack.yaml": "name: own\nsuites: {t: {command: 'true'}}"})
    assert job_at(source / "build", ()).job.name == "own"


def test_a_shader_that_the_build_no_longer_makes_does_not_reach_ctests_tests(builder):
    def files(*shaders):
        lines = (f"add_custom_target({name} ALL touch {name}.spv)\n" for name in shaders)
        builder.write({"CMakeLists.txt": HEAD + "enable_testing()\nadd_test(t cat)\n" + "".join(lines)})
        work = builder.work(cmake={}).model_copy(update={"wants": Wants(ctest=(CTestQuery(folder="build"),))})
        built = builder.executor.perform(work, cached=lambda _: None, stopped=lambda: False)
        return [name for name in builder.outputs(built) if name.endswith(".spv")]

    assert files("a", "b") == ["build/a.spv", "build/b.spv"]
    assert files("a") == ["build/a.spv"]
