"""`testrack init`."""

import os
from pathlib import Path
from typing import Annotated

import yaml
from typer import Argument

from testrack.cli.options import JOB_FILE, say
from testrack.cli.projects import Keys, as_name, for_build_folder, is_build_folder, suites_for, test_programs
from testrack.core.errors import InputError

_HEAD = """\
# A job for Testrack. `testrack run {file}` runs it on the attached phones, or else on SwiftShader.
"""
_COMMENTS = {
    "source": "The root of all paths.",
    "inputs": "What lies outside the source, by the name that suites know it by.",
    "builds": "A build runs on a copy of the source, and is reused while nothing changes.",
    "suites": "Each program travels to the device with its shared libraries.",
}
_TAIL = """\
    # files: [data, models/*.bin]    # what else the tests open
    # devices: {hardware: true}      # only a real GPU will do
    # each: gpu                      # run everything on every kind of GPU
    # timeout: 60s                   # for each test
"""


def init(
    folder: Annotated[Path, Argument(exists=True, file_okay=False, help="The project.")] = Path(),
) -> None:
    """Write a job for the project in a folder."""
    file = folder / JOB_FILE
    if os.path.lexists(file):
        raise InputError(f"{file} exists already; remove it to start again")
    parts = [_HEAD.format(file=JOB_FILE)]
    for key, value in _keys(folder.resolve()).items():
        parts += [f"\n# {_COMMENTS[key]}\n"] if key in _COMMENTS else []
        parts += [yaml.safe_dump({key: value}, sort_keys=False, allow_unicode=True)]
    file.write_text("".join(parts) + _TAIL, encoding="utf-8")
    say(f"Wrote {file}. Next: testrack run {file}")


def _keys(root: Path) -> Keys:
    name = {"name": as_name(root.name)}
    if is_build_folder(root):
        keys = for_build_folder(root)
        keys["source"] = os.path.relpath(keys["source"], root)
        if "inputs" in keys:
            keys["inputs"] = {name: os.path.relpath(path, root) for name, path in keys["inputs"].items()}
        return keys
    if (root / "CMakeLists.txt").is_file():
        from testrack.cli.commands.init_cmake import for_cmake_project

        return name | for_cmake_project(root)
    if not (programs := test_programs(root)):
        remedy = "build the tests first, or write the job by hand"
        raise InputError(f"{root} has no CMakeLists.txt, and no program of a known test framework; {remedy}")
    return name | {"suites": suites_for(programs)}
