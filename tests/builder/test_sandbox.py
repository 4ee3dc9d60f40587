import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from testrack.agent.programs.locate import program
from testrack.builder.sandbox import Sandbox
from testrack.core.processes import tethered
from testrack.core.wire.events import Declined
from tests.builder.projects import ProjectBuilder, presets, script, write

TOKEN = "made-up-token-for-this-test"


@pytest.fixture
def folder():
    """Not under /tmp, which a sandbox hides whatever it is told."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield write(Path(folder), {"token": TOKEN, "public": "public"})


@pytest.fixture
def builder(folder):
    return ProjectBuilder(folder, Sandbox(program("bwrap"), [folder / "token"]))


def test_a_step_cannot_read_the_token_or_other_builds(builder, folder, monkeypatch):
    monkeypatch.setenv("TESTRACK_TOKEN", TOKEN)
    builder.outputs(builder.sh(f"echo {TOKEN} > out", folder_key="other"))
    with tethered(["sleep", "100"], env=os.environ) as holder:
        builder.write(
            {
                "look.sh": f"cat '{folder}/public' '{folder}/token' /proc/{holder.pid}/environ; env;"
                f"cat '{builder.blobs.root}'/* '{builder.home}'/builds/*/work/source/out"
            }
        )
        command = "sh look.sh > seen; true"
        guarded = builder.outputs(builder.sh(command, outputs=["seen"]))["seen"]
        bare = subprocess.run(["sh", builder.source / "look.sh"], capture_output=True, text=True).stdout
    assert bare.count(TOKEN) >= 5
    assert guarded.startswith("public") and TOKEN not in guarded


def test_a_step_writes_only_its_own_folder(builder, folder):
    places = [folder, builder.blobs.root, builder.home, "../..", "."]
    attempts = "".join(f"touch '{place}/new' && echo '{place}';" for place in places)
    assert builder.outputs(builder.sh(f"({attempts}) > out")) == {"out": ".\n"}


def test_a_tool_is_asked_for_its_version_in_the_sandbox(builder, folder):
    tools = {"glslc": script(folder / "glslc", f"touch '{folder}/escaped'")}
    assert builder.outputs(builder.sh("touch out", tools=tools)) == {"out": ""}
    assert not (folder / "escaped").exists()


def test_every_recipe_works_in_a_sandbox(builder):
    builder.write(
        {
            "a.comp": "#version 450\nvoid main() {}",
            "a.cpp": "int main() {}",
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.21)\nproject(p CXX)\nadd_executable(a a.cpp)",
            "CMakePresets.json": presets(
                {"name": "host"}, buildPresets=[{"name": "host", "configurePreset": "host"}]
            ),
        }
    )
    built = builder.build(
        shaders={"sources": ["a.comp"], "out": "spv"}, cmake=[{"preset": "host"}], outputs=["build/a"]
    )
    assert {name for name in builder.outputs(built) if not name.startswith(".testrack/")} == {
        "build/a",
        "spv/a.spv",
    }


def test_a_sandbox_that_cannot_start_is_not_blamed_on_the_source(tmp_path):
    broken = Path(script(tmp_path / "bwrap", "echo no user namespaces; exit 1"))
    result = ProjectBuilder(tmp_path, Sandbox(broken, [])).sh("touch out")
    assert isinstance(result, Declined) and "no user namespaces" in result.reason
