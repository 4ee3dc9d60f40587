"""Puts the programs that `tools` sets on PATH, so that scripts and CMake's find_program get them too."""

import os
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

from testrack.builder.folder import erase

# A script, since a link would mislead a tool that looks at $0. It takes itself off PATH, because a wrapper
# such as ccache goes on to look for the same name.
_SHIM = """#!/bin/sh
own={own}:
case $PATH in *"$own"*) PATH=${{PATH%%"$own"*}}${{PATH#*"$own"}} ;; esac
exec {program} "$@"
"""
_FOLDER = ".tools"


def search_path(work: Path, names: Iterable[str], path: str) -> str:
    return os.pathsep.join([*(str(work / _FOLDER / name) for name in names), path])


def place_tools(work: Path, programs: Mapping[str, str]) -> None:
    folder = work / _FOLDER
    erase(folder)
    for name, program in programs.items():
        shim = folder / name / name
        shim.parent.mkdir(parents=True)
        script = _SHIM.format(own=shlex.quote(str(shim.parent)), program=shlex.quote(program))
        shim.write_bytes(os.fsencode(script))
        shim.chmod(0o755)
        os.utime(shim, (1, 1))  # A tool that looked new would have everything compiled again.
