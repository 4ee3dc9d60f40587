import json
import re
import shutil
import subprocess

import pytest

from testrack.builder.errors import BUILDER_FAILED
from testrack.core.job_file.job import Build, CMakeStage
from testrack.core.wire.events import BuildFailed, Declined
from tests.builder.projects import presets, script, write

HEAD = "cmake_minimum_required(VERSION 3.21)\n"
NO_COMPILER = f"{HEAD}project(p NONE)\n"
C_PROJECT = f"{HEAD}project(p C)\nset(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${{CMAKE_SOURCE_DIR}}/out)\n"
HOST = {"name": "host", "generator": "Ninja", "binaryDir": "${sourceDir}/build/${presetName}"}


def project(builder, lists, **preset):
    builder.write({"CMakeLists.txt": lists, "CMakePresets.json": presets(HOST | preset)})


def cmake(builder, stage=None, **recipe):
    return builder.build(cmake=[{"preset": "host", **(stage or {})}], outputs=["out"], **recipe)


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_project_builds_incrementally_through_edits_errors_and_removals(builder, generator):
    def status_of_a(result):
        program = builder.folder / "a"
        program.write_bytes(
            builder.blobs.path(builder.blobs.bundle(result.bundle).files["out/a"].sha256).read_bytes()
        )
        program.chmod(0o755)
        return subprocess.call([program])

    project(builder, f"{C_PROJECT}add_executable(a src/a.c)\nadd_executable(b b.c)", generator=generator)
    builder.write({"src/a.c": "int main() { return 1; }", "b.c": "int main() {}"})
    assert set(builder.outputs(cmake(builder))) == {"out/a", "out/b"}

    builder.write({"src/a.c": "int main() { return oops; }"})
    assert re.match("src/a.c:1:21: error: .oops. undeclared", cmake(builder).message)

    builder.write({"src/a.c": "int main() { return 2; }"})
    edited = cmake(builder)
    assert status_of_a(edited) == 2 and b"b.c.o" not in edited.log

    builder.write({"src/a.c": "int main() { return 1; }"})
    builder.keys.clear()
    assert status_of_a(cmake(builder)) == 1

    project(builder, f"{C_PROJECT}add_executable(a src/a.c)", generator=generator)
    assert set(builder.outputs(cmake(builder))) == {"out/a"}


def test_what_cmake_caches_still_follows_its_inputs(builder, monkeypatch):
    def lists(default):
        settings = f'set(A "$ENV{{A}}" CACHE STRING "")\nset(D {default} CACHE STRING "")\n'
        return NO_COMPILER + settings + 'file(WRITE out "${A},${B},${C},${D}")'

    project(builder, lists("d"), cacheVariables={"C": "$env{FROM_BUILDER}"})
    monkeypatch.setenv("FROM_BUILDER", "c")
    assert builder.outputs(cmake(builder, {"defines": {"B": "b"}}, env={"A": "a"})) == {"out": "a,b,c,d"}
    assert builder.outputs(cmake(builder, env={"A": "x"})) == {"out": "x,,c,d"}
    monkeypatch.setenv("FROM_BUILDER", "y")
    assert builder.outputs(cmake(builder, env={"A": "x"})) == {"out": "x,,y,d"}
    project(builder, lists("z"), cacheVariables={"UNUSED": "$env{FROM_BUILDER}"})
    assert builder.outputs(cmake(builder, env={"A": "x"})) == {"out": "x,,,z"}


def test_a_second_stage_builds_against_what_the_first_installs(builder):
    base = HOST | {"name": "base", "hidden": True, "environment": {"WORD": "from-${presetName}"}}
    second = (
        'find_file(FOUND lib.txt REQUIRED)\nadd_custom_target(app sh -c "echo $WORD > ../../../out" VERBATIM)'
    )
    build = {"name": "release", "configurePreset": "host", "targets": ["install"]}
    builder.write(
        {
            "lib.txt": "",
            "CMakeLists.txt": f"{NO_COMPILER}install(FILES lib.txt DESTINATION include)",
            "CMakePresets.json": "\ufeff" + presets(HOST, buildPresets=[build]),
            "app/CMakeLists.txt": NO_COMPILER + second,
            "app/base.json": presets(base, version=4),
            "app/CMakePresets.json": presets(
                {"name": "app", "inherits": "base"}, version=4, include=["base.json"]
            ),
        }
    )
    prefix = "${sourceDir}/prefix"
    stages = [
        {"preset": "release", "defines": {"CMAKE_INSTALL_PREFIX": prefix}},
        {"preset": "app", "directory": "app", "defines": {"CMAKE_PREFIX_PATH": prefix}, "targets": ["app"]},
    ]
    assert builder.outputs(builder.build(cmake=stages, outputs=["out"])) == {"out": "from-app\n"}


def test_a_tool_reaches_find_program_and_its_version_is_in_the_key(builder, tmp_path):
    project(builder, NO_COMPILER + "find_program(G glslc)\nexecute_process(COMMAND ${G} OUTPUT_FILE out/v)")
    builder.write({"out/.keep": "", "CMakePresets.json": presets({"name": "host", "binaryDir": "."})})
    tools = {"glslc": script(tmp_path / "wrapper", f"cat {tmp_path}/version")}
    for version in "12":
        write(tmp_path, {"version": version})
        assert builder.outputs(cmake(builder, tools=tools))["out/v"] == version


def test_an_ndk_is_taken_from_the_environment(builder, monkeypatch, tmp_path):
    project(
        builder,
        NO_COMPILER + "file(WRITE out ${RELEASE})",
        toolchainFile="$env{ANDROID_NDK}/build/cmake/android.toolchain.cmake",
    )
    monkeypatch.setenv("ANDROID_NDK", str(tmp_path / "ndk"))
    assert "no Android NDK" in cmake(builder, platform="android-arm64-v8a").reason
    for release in ("r9", "r27"):
        toolchain = {"build/cmake/android.toolchain.cmake": f"set(RELEASE {release})"}
        write(tmp_path / "ndk", toolchain)
        assert builder.outputs(cmake(builder, platform="android-arm64-v8a")) == {"out": release}


@pytest.mark.parametrize(
    ("preset", "words"),
    [
        (
            {"condition": {"type": "equals", "lhs": "${hostSystemName}", "rhs": "Darwin"}},
            "condition is false",
        ),
        ({"condition": False, "generator": "Xcode"}, "condition is false"),
        ({"toolchainFile": "/absent/arm.cmake"}, "lacks the toolchain file /absent/arm.cmake"),
        ({"cacheVariables": {"CMAKE_C_COMPILER": "no-such-cc"}}, "lacks the compiler"),
        ({"environment": {"CC": "no-such-cc"}}, "lacks the compiler"),
    ],
)
def test_a_preset_that_this_builder_cannot_serve_is_declined(builder, preset, words):
    project(builder, C_PROJECT, **preset)
    result = cmake(builder)
    assert isinstance(result, Declined) and words in result.reason
    assert not builder.home.exists()


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"CMakeLists.txt": "cmake_minimum_required(VERSION 99.1)"}, "is too old for this project"),
        ({"CMakePresets.json": presets(HOST, version=99)}, "is too old for this project"),
        ({"CMakePresets.json": presets(HOST | {"name": "linux"})}, 'Available configure presets:\n  "linux"'),
        ({"CMakePresets.json": presets(HOST | {"inherits": "host"})}, "Cyclic preset inheritance"),
        ({"CMakePresets.json": "{"}, "CMakePresets.json"),
        ({"CMakeLists.txt": f"{NO_COMPILER}oops()"}, "CMake Error at CMakeLists.txt:3"),
    ],
)
def test_a_project_that_cmake_cannot_read_fails_with_the_cause(builder, files, words):
    project(builder, NO_COMPILER)
    builder.write(files)
    result = cmake(builder)
    assert isinstance(result, BuildFailed) and words in result.message


@pytest.mark.parametrize("recipe", [{"cmake": {}}, {"cmake": None}, {"CMake": None, "command": None}])
def test_a_stage_needs_no_key(recipe):
    assert Build(**recipe).cmake == (CMakeStage(),)


def test_a_bare_cmake_beside_another_recipe_is_absent():
    assert Build(cmake=None, command=["make"]).cmake == ()


def test_a_project_without_presets_builds_in_build_under_its_own_name(builder, monkeypatch):
    monkeypatch.setenv("FROM_BUILDER", "word")
    lists = 'cmake_path(GET CMAKE_SOURCE_DIR PARENT_PATH up)\nfile(WRITE ${CMAKE_BINARY_DIR}/made "${A}")\n'
    insists = 'if(NOT up MATCHES "/engine$" OR NOT up STREQUAL ROOT)\nmessage(FATAL_ERROR name)\nendif()'
    builder.write({"lib/CMakeLists.txt": NO_COMPILER + lists + insists, "lib/CMakePresets.json": "{"})
    stage = {"directory": "lib", "defines": {"A": "$env{FROM_BUILDER}", "ROOT": "${sourceDir}"}}
    built = builder.build(cmake=stage, outputs=["lib/build/made"], name="engine")
    assert builder.outputs(built) == {"lib/build/made": "word"}


TELLS = NO_COMPILER + (
    'add_custom_target(tell sh -c "echo $<CONFIG> $WORD > told" VERBATIM)\nadd_custom_target(other ALL false)'
)


@pytest.mark.parametrize(
    ("binary_dir", "folder"),
    [("OUTSIDE", "build"), (None, "build"), ("${sourceDir}/out/${presetName}", "out/multi")],
)
def test_a_build_preset_is_followed_wherever_its_folder_lies(builder, tmp_path, binary_dir, folder):
    outside = write(tmp_path / "outside", {"CMakeCache.txt": "CMAKE_C_COMPILER:STRING=absent\n"})
    multi = {"name": "multi", "generator": "Ninja Multi-Config"}
    multi |= {"binaryDir": binary_dir.replace("OUTSIDE", str(outside))} if binary_dir else {}
    base = {"name": "base", "hidden": True, "configurePreset": "multi", "configuration": "Release"}
    rel = {"name": "rel", "inherits": "base", "targets": "tell", "environment": {"WORD": "${presetName}"}}
    files = {
        "CMakeLists.txt": TELLS,
        "CMakePresets.json": presets(version=4, include=["cmake/link.json"]),
        "cmake/real.txt": presets(multi, {"name": "rel", "hidden": True}, version=4, buildPresets=[base]),
        "unused/link.json": presets(version=4, buildPresets=[base | {"configurePreset": "wrong"}]),
        "CMakeUserPresets.json": presets(version=4, buildPresets=[rel]),
    }
    builder.write(files)
    (builder.source / "cmake/link.json").symlink_to("real.txt")
    built = builder.build(cmake={"preset": "rel"}, outputs=[f"{folder}/told", "cmake/real.txt"])
    assert builder.outputs(built) == {
        f"{folder}/told": "Release rel\n",
        "cmake/real.txt": files["cmake/real.txt"],
    }
    assert f"CMake built in {folder} (Release)".encode() in built.log
    assert [path.name for path in outside.iterdir()] == ["CMakeCache.txt"]


def test_the_default_configuration_is_known_and_a_link_named_build_is_not_followed(builder, tmp_path):
    outside = write(tmp_path / "outside", {"mine": ""})
    default = {"CMAKE_DEFAULT_BUILD_TYPE": "RelWithDebInfo"}
    project(builder, TELLS, generator="Ninja Multi-Config", cacheVariables=default)
    (builder.source / "build").symlink_to(outside)
    built = builder.build(cmake={"preset": "host", "targets": "tell"}, outputs=["build/host/told"])
    assert builder.outputs(built) == {"build/host/told": "RelWithDebInfo\n"}
    assert b"CMake built in build/host (RelWithDebInfo)" in built.log
    assert [path.name for path in outside.iterdir()] == ["mine"]


def test_a_build_preset_whose_condition_is_false_is_declined(builder):
    build = {"name": "host", "configurePreset": "host", "condition": False}
    builder.write({"CMakeLists.txt": NO_COMPILER, "CMakePresets.json": presets(HOST, buildPresets=[build])})
    assert "condition is false" in cmake(builder).reason


def test_presets_from_outside_the_source_count_in_the_key_and_never_lead_a_build_there(builder, tmp_path):
    site, outside = tmp_path / "site.json", tmp_path / "outside"
    own = {"version": 4, "include": [str(site)]}
    builder.write(
        {"CMakeLists.txt": NO_COMPILER + "file(WRITE out ${A})", "CMakePresets.json": json.dumps(own)}
    )
    host = HOST | {"binaryDir": str(outside)}
    for value in "12":
        site.write_text(presets(host | {"cacheVariables": {"A": value}}))
        assert builder.outputs(cmake(builder)) == {"out": value}

    builds = [{"name": "host", "configurePreset": "host"}]
    site.write_text(presets(host, buildPresets=builds))
    assert 'build preset "host" comes from a file outside' in cmake(builder).message
    site.write_text(presets(host))
    builder.write({"CMakePresets.json": json.dumps(own | {"buildPresets": builds})})
    assert 'configure preset "host" comes from a file outside' in cmake(builder).message
    assert not outside.exists()


def test_a_preset_reads_no_secret_and_checkouts_of_other_names_share_its_key(builder, monkeypatch):
    monkeypatch.setenv("TESTRACK_TOKEN", "secret")
    monkeypatch.setenv("PLAIN", "a;b\nc")
    variables = {"A": "$env{TESTRACK_TOKEN}$penv{PLAIN}", "HERE": "${sourceDir}"}
    project(builder, NO_COMPILER + 'file(WRITE out "${A}")', cacheVariables=variables)
    assert builder.outputs(cmake(builder, name="one")) == {"out": "a;b\nc"}
    assert cmake(builder, name="two", folder_key="other").cached


def test_a_changed_compiler_that_a_preset_names_builds_again(builder, tmp_path):
    compiler = tmp_path / "my compiler"
    project(
        builder, NO_COMPILER + "file(WRITE out x)", cacheVariables={"CMAKE_C_COMPILER": f"{compiler};-O1"}
    )
    keys = set()
    for release in ("1", "10"):
        script(compiler, f"echo {release}")
        keys.add(cmake(builder).key)
    assert len(keys) == 2


def test_only_a_preset_that_uses_the_ndk_needs_one(builder, monkeypatch):
    monkeypatch.delenv("ANDROID_NDK", raising=False)
    with_ndk = {"CMAKE_SYSTEM_NAME": "Android", "CMAKE_ANDROID_NDK": "$env{ANDROID_NDK}"}
    both = [HOST | {"name": "ndk", "cacheVariables": with_ndk}, HOST | {"toolchainFile": "own.cmake"}]
    lists = NO_COMPILER + "file(WRITE out x)"
    builder.write({"CMakeLists.txt": lists, "CMakePresets.json": presets(*both), "own.cmake": ""})
    assert "no Android NDK" in cmake(builder, {"preset": "ndk"}, platform="android-arm64-v8a").reason
    assert builder.outputs(cmake(builder, platform="android-arm64-v8a")) == {"out": "x"}


def test_a_cmake_that_the_source_holds_reads_the_presets(builder):
    project(builder, NO_COMPILER + "file(WRITE out x)")
    script(builder.source / "wrapper", 'exec cmake "$@"')
    assert builder.outputs(cmake(builder, tools={"cmake": "./wrapper"})) == {"out": "x"}


def test_a_builder_without_the_generators_program_takes_the_blame(builder):
    project(builder, NO_COMPILER, cacheVariables={"CMAKE_FIND_USE_CMAKE_SYSTEM_PATH": "OFF"})
    result = cmake(
        builder, env={"PATH": "/absent"}, tools={"uname": "/bin/uname", "cmake": shutil.which("cmake")}
    )
    assert result.reason.startswith(f"{BUILDER_FAILED}: CMake found no CMAKE_MAKE_PROGRAM")
