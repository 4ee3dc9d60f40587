"""What a finished build hands to its suites."""

import os
from collections.abc import Sequence
from pathlib import Path

from testrack.builder.cmake import BuildTree
from testrack.builder.ctest.asking import Tools
from testrack.builder.errors import BuildError
from testrack.builder.gathering import Gathered, gather
from testrack.builder.origins import Origins
from testrack.builder.shell import kill_strays
from testrack.builder.stand_in import stand_ins
from testrack.builder.steps import Steps
from testrack.core.errors import InputError


def collect(steps: Steps, trees: Sequence[BuildTree]) -> Gathered:
    origins, wants = _origins(steps, trees), steps.plan.wants
    for tree in trees:
        configuration = f" ({tree.configuration})" if tree.configuration else ""
        steps.note(f"CMake built in {origins.name_of(tree.folder)}{configuration}")
    try:
        files = origins.files(wants.paths)
        for output in steps.plan.build.outputs:
            if not (found := origins.files([output])):
                lack = f"the build exited 0, but made no file at its output {output}"
                raise BuildError(f"{lack}\n{steps.ignored_error}".strip())
            files |= found
    except InputError as error:
        raise BuildError(f"an output cannot be used: {error}") from error
    configurations = {tree.folder: tree.configuration for tree in trees if tree.configuration}
    try:
        gathered = gather(files, origins, wants, Tools(steps.shell, configurations))
        if wants.stand_in:
            gathered.files.update(stand_ins(steps, [gathered.files[name] for name in gathered.binaries]))
        return gathered
    except InputError as error:
        built = ", ".join(str(origins.name_of(tree.folder)) for tree in trees)
        raise BuildError(f"{error}\nCMake built in {built}." if built else str(error)) from error
    finally:
        kill_strays(steps.root.parent)


def _origins(steps: Steps, trees: Sequence[BuildTree]) -> Origins:
    """A folder that a preset puts beside the source is known by its own name."""
    beside = [tree.folder for tree in trees if not tree.folder.is_relative_to(steps.root)]
    roots = {folder.name: folder for folder in beside if Path(os.path.realpath(folder)) == folder}
    roots["."] = steps.root
    sandbox, work = steps.shell.sandbox, steps.root.parent
    return Origins(roots, lambda real: not sandbox or real.is_relative_to(work) or sandbox.shows(real))
