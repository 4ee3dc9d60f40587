"""The files that a job names, that must be there before anything is built, and that are not."""

import os
from collections.abc import Iterator, Mapping
from itertools import chain, takewhile
from pathlib import Path

from testrack.core.job_file.job import CTestSuite, Job, Suite
from testrack.core.job_file.mapping import Location, closest, quoted
from testrack.core.paths import is_glob, within

_CTEST_FILE = "CTestTestfile.cmake"


def absences(job: Job, root: Path | None, inputs: Mapping[str, Path]) -> Iterator[tuple[Location, str]]:
    """Each with its place in the job, and what to do. `root` is None for a git source."""
    for name, path in inputs.items():
        if root and os.path.lexists(root / name) and not (root / name).is_symlink() and root / name != path:
            yield ("inputs", name), f"the source has a {quoted(name)} too; choose another name"
    for name, build in job.builds.items():
        for index, source in enumerate(build.shaders.sources if build.shaders else ()):
            if root and not is_glob(source) and (problem := _problem(root, source, is_program=False)):
                yield ("builds", name, "shaders", "sources", index), problem
    for name, suite in job.suites.items():
        for location, named in _located_paths(suite):
            first, _, rest = named.partition("/")
            is_program = named in suite.programs()
            if first in inputs:
                problem = _input_problem(first, inputs[first], rest or ".", is_program=is_program)
            elif root and not _may_be_built(job, suite, named):
                problem = _problem(root, named, is_program=is_program)
            else:
                continue
            if problem:
                yield ("suites", name, *location), problem


def _located_paths(suite: Suite) -> Iterator[tuple[Location, str]]:
    yield from dict.fromkeys(suite.located_paths())
    if isinstance(suite, CTestSuite):
        yield ("ctest",), f"{suite.ctest}/{_CTEST_FILE}"


def _may_be_built(job: Job, suite: Suite, path: str) -> bool:
    builds = [job.builds[name] for name in suite.build]
    if any(not build.lists_its_outputs or path.endswith(_CTEST_FILE) for build in builds):
        return True
    fixed = "/".join(takewhile(lambda part: not is_glob(part), path.split("/"))) or "."
    outputs = (output for build in builds for output in build.outputs)
    return any(within(path, [output]) or within(output, [fixed]) for output in outputs)


def _input_problem(name: str, root: Path, rest: str, *, is_program: bool) -> str | None:
    if not os.path.exists(root):  # noqa: PTH110
        return f"the input {quoted(name)} is {root}, which does not exist"
    return _problem(root, rest, is_program=is_program, links_may_leave=True)


def _problem(root: Path, name: str, *, is_program: bool, links_may_leave: bool = False) -> str | None:
    try:
        paths = [root / name]
        if is_glob(name) and not os.path.lexists(paths[0]):
            paths, is_program = sorted(root.glob(name)), False
            if not paths:
                return f"{quoted(name)} matches nothing in {root}"
        for path in paths:
            links = chain([path], filter(Path.is_symlink, path.rglob("*")))
            leaving = None if links_may_leave else next((each for each in links if _leaves(root, each)), None)
            if leaving:
                return _outside(root, leaving)
            if not path.exists() and path == root / name:
                return f"{quoted(name)} does not exist in {root}; {_remedy_for_missing(root, path)}"
            if is_program and not path.is_file():
                return f"{quoted(name)} is not a file; name the program itself"
    except OSError as error:
        return f"{quoted(name)} cannot be read ({error.strerror}); check its name and permissions"
    except ValueError as error:
        return f"{quoted(name)} is not a glob: {error}"
    return None


def _leaves(root: Path, path: Path) -> bool:
    # Path.resolve would raise on a loop of links.
    return not Path(os.path.realpath(path)).is_relative_to(root)


def _outside(root: Path, path: Path) -> str:
    name = path.relative_to(root)
    link = next(each for each in (*reversed(name.parents), name) if _leaves(root, root / each))
    target = os.path.realpath(root / link)
    remedy = f"name it under the job's `inputs`, as in `inputs: {{{link.name}: {target}}}`"
    return f"{quoted(str(link))} leads outside the source by a symbolic link; {remedy}"


def _remedy_for_missing(root: Path, path: Path) -> str:
    if path.name == _CTEST_FILE:
        return "name a folder that CMake has built with enable_testing(), or give the suite a `build`"
    while not path.parent.is_dir():
        path = path.parent
    if close := closest(path.name, [each.name for each in path.parent.iterdir() if each != path]):
        return f"did you mean {quoted(str(path.with_name(close).relative_to(root)))}?"
    return "add it, or have a build of this suite list it in `outputs`"
