"""Other people's programs as they are: libraries, globs, inputs, and no job file."""

import subprocess

import pytest


def library(path, *links, name=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    flags = ["-shared", f"-Wl,-soname,{name or path.name}"] if ".so" in path.name else []
    code = "int main() { return 0; }" if not flags else ""
    argv = ["gcc", "-xc", "-", "-xnone", *flags, "-Wl,--no-as-needed", *links, "-o", path]
    subprocess.run(argv, input=code, text=True, check=True, timeout=120)
    return path


def pushed(desk):
    return sorted(
        path.name for path in desk.home.glob("virtual/*/testrack/cache/*/files/**/*") if path.is_file()
    )


def test_libraries_travel_transitively_but_never_the_devices_own(desk, tmp_path):
    sdk = tmp_path / "sdk/lib"
    loader, deep = library(sdk / "libvulkan.so.1"), library(sdk / "libdeep.so.2")
    engine = library(desk.project / "out/libengine.so", deep, loader, "-lm", f"-Wl,-rpath,{sdk}")
    library(desk.project / "bin/tool", engine, "-Wl,-rpath,$ORIGIN/../out")
    library(desk.project / "out/libunused.so")

    assert desk.run(job="bin/tool").expect(0).outcomes == {"tool": "passed"}
    assert pushed(desk) == ["libdeep.so.2", "libengine.so", "tool"]


def test_all_missing_libraries_are_named_at_once(desk, tmp_path):
    gone = [library(tmp_path / "gone" / name) for name in ("liba.so", "libb.so", "libc2.so")]
    engine = library(desk.project / "lib/libengine.so", gone[2])
    library(desk.project / "bin/tool", gone[0], engine, gone[1], "-lm")
    desk.job({"tool": {"command": "bin/tool"}})

    result = desk.run().expect(1).results["tool"]

    assert result["cause"] == "missing_library"
    assert result["message"].startswith("The shared libraries liba.so, libb.so, libc2.so are missing")


def test_a_committed_program_finds_its_libraries_in_a_git_source(desk):
    engine = library(desk.project / "own/libengine.so.1.0", name="libengine.so.1")
    (desk.project / "own/libengine.so.1").symlink_to(engine.name)
    library(desk.project / "tool", engine)
    desk.commit("Add the tool")
    desk.job({"tool": {"command": "./tool", "env": {"LD_LIBRARY_PATH": "own"}}}, source={"git": "."})
    desk.run().expect(0)


def test_a_glob_runs_each_program_and_tells_their_tests_apart(desk, scripted_gtest):
    for name in ("a_test", "b_test"):
        desk.copy(scripted_gtest, f"tests/{name}")
        desk.write(f"tools/{name}.sh", "#!/bin/sh\ncat data/*/in.txt")
    desk.write("tests/notes_test", "not a program")
    desk.write("data/one/in.txt", "one")
    suites = {
        "unit": {"gtest": "tests/*_test", "env": {"TESTS": "A.one=pass"}},
        "tools": {"command": "tools/*.sh", "files": "data/**/*.txt", "output": {"require": "one"}},
    }
    desk.job(suites)

    run = desk.run().expect(0)

    names = [
        "A.one (tests/a_test)",
        "A.one (tests/b_test)",
        "tools[tools/a_test.sh]",
        "tools[tools/b_test.sh]",
    ]
    assert sorted(run.outcomes) == names
    assert run.results[names[1]]["attempts"][0]["program"] == "tests/b_test"


def test_inputs_name_what_a_link_leads_to_and_only_what_is_named_travels(desk, tmp_path):
    (tmp_path / "models").mkdir()
    for name in ("small.bin", "huge.bin"):
        (tmp_path / "models" / name).write_text(name)
    (desk.project / "models").symlink_to(tmp_path / "models")
    suites = {"probe": {"command": ["grep", "small", "models/small.bin"], "files": "models/small.bin"}}
    desk.job(suites)
    assert f"inputs: {{models: {tmp_path}/models}}" in desk.run().expect(2).stderr

    desk.job(suites, inputs={"models": str(tmp_path / "models")})
    desk.run().expect(0)
    assert pushed(desk) == ["small.bin"]


def test_a_suite_runs_though_another_lacks_a_file_and_a_status_can_skip(desk):
    desk.job(
        {
            "a": {
                "command": ["sh", "-c", "echo no GPU; exit {n}"],
                "matrix": {"n": [0, 77]},
                "skip_status": 77,
            },
            "b": {"gtest": "gone"},
        }
    )
    desk.run().expect(2)
    assert desk.run("--suite", "a").expect(0).outcomes == {"a[n=0]": "passed", "a[n=77]": "skipped"}


def test_a_commands_cases_are_counted_in_its_place(desk):
    table = ["sh", "-c", "printf 'a OK\\nb OK\\nc FAILED\\nd OK\\n'"]
    desk.job({"ops": {"command": table, "cases": {"pattern": r"(?P<name>\w) (?P<status>\w+)"}}})
    run = desk.run().expect(1)
    assert run.report["counts"] == {"new": 1, "passed": 3}
    assert "1 failed, 3 passed" in run.stdout
    assert (desk.out / "junit.xml").read_text().count("<testcase ") == 4


def test_a_stale_program_of_the_users_own_build_is_never_tested(desk):
    desk.write(
        "CMakeLists.txt",
        "project(p C)\nadd_executable(t t.c)\n"
        "set_target_properties(t PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR}/out)",
    )
    library(desk.project / "out/t")
    desk.job({"t": {"build": "b", "command": "out/t"}}, builds={"b": {"cmake": {}}})
    for status in (3, 4):
        desk.write("t.c", f"int main() {{ return {status}; }}")
        assert desk.run().expect(1).results["t"]["message"] == f"Exit status {status}."


def test_a_program_needs_no_job_and_init_finds_it(desk, scripted_gtest):
    desk.copy(scripted_gtest, "bin/unit")
    desk.testrack("init").expect(0)
    assert "gtest: bin/unit" in (desk.project / "testrack.yaml").read_text()
    assert "exists already" in desk.testrack("init").expect(2).stderr
    assert "bin/unit uses GoogleTest" in desk.run("--dry-run", job="bin/unit").expect(0).stderr


@pytest.mark.parametrize("words", [("init",), ("run", ".")])
def test_a_folder_without_tests_is_refused_with_a_remedy(desk, words):
    assert "; " in desk.testrack(*words).expect(2).stderr


def test_a_dry_run_agrees_with_the_run_about_pytest(desk):
    desk.write("test_it.py", "def test_it(): pass")
    desk.job({"python": {"pytest": "test_it.py"}})
    desk.run("--dry-run").expect(0)


def test_what_a_test_does_to_its_inputs_reaches_no_later_suite_or_rerun(desk, scripted):
    desk.write("input", "as submitted")
    check = {"command": ["sh", "-c", "grep 'as submitted' input && echo spoiled >input"], "files": "input"}
    cases = scripted("A.deletes=delete_input;A.other=pass;A.reads=read_input", files="input")
    desk.job({"a": check, "b": check | {"repeat": 2}, "cases": cases})

    results = desk.run().expect(1).results

    assert [results[name]["outcome"] for name in ("a", "b", "A.reads")] == ["passed", "passed", "failed"]
    assert results["A.reads"]["spoiler"] == "A.deletes"


def test_a_layer_that_the_device_lacks_is_an_error(desk):
    desk.job({"t": {"command": "true", "env": {"VK_INSTANCE_LAYERS": "VK_LAYER_NOBODY_has"}}})
    assert "does not load the layer VK_LAYER_NOBODY_has" in desk.run().expect(3).report["errors"][0]
