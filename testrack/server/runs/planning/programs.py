"""From a suite to what its agents are to start. They never see the job."""

from collections.abc import Iterable, Sequence

from testrack.core.job_file.job import (
    CommandSuite,
    CTestSuite,
    DeviceSuite,
    FrameworkSuite,
    PytestSuite,
    Suite,
)
from testrack.core.paths import is_glob, matches_glob
from testrack.core.vulkan.capture import Capture
from testrack.core.wire.programs import (
    Command,
    Commands,
    CTestPrograms,
    FrameworkPrograms,
    Programs,
    ProgramSetup,
    PytestPrograms,
)
from testrack.core.wire.wants import CTestQuery
from testrack.core.wire.work import Tracing


def programs_of(
    name: str, suite: Suite, found: Sequence[str], tests: Sequence[str] | None = None
) -> Programs:
    """`found` are the files that the suite's programs stand for. `tests` narrows the commands."""
    invocation = ProgramSetup(args=suite.args, env=suite.env, timeout_s=suite.timeout)
    if isinstance(suite, DeviceSuite):
        invocation = invocation.model_copy(
            update={"output": suite.output, "metrics": suite.metrics, "pull": suite.pull}
        )
    match suite:
        case FrameworkSuite():
            paths = tuple(found) or suite.programs()
            return FrameworkPrograms(framework=suite.kind, paths=paths, invocation=invocation)
        case CTestSuite():
            common = invocation.model_copy(update={"args": ()})  # They were for ctest.
            return CTestPrograms(listing=CTestQuery.of(suite).listing, invocation=common)
        case CommandSuite():
            commands = commands_of(name, suite, found)
            wanted = commands if tests is None else filter(commands.__contains__, tests)
            return Commands(tests={test: _command(*commands[test], invocation) for test in wanted})
    assert isinstance(suite, PytestSuite)
    return PytestPrograms(path=suite.pytest, invocation=invocation)


def tracing_of(suite: Suite, suites: Iterable[Suite], capture: Capture | None = None) -> Tracing:
    """`suites` are all of the job's."""
    with_shaders = (each for each in suites if each.shaders or each.needs_shaders)
    return Tracing(
        is_on=bool(capture) or suite.asks_for_tracing or suite.trace,
        capture=capture,
        uses_gpu=suite.uses_gpu,
        validation=suite.validation,
        shaders=tuple(dict.fromkeys(path for each in with_shaders for path in each.shader_paths)),
    )


def commands_of(name: str, suite: CommandSuite, found: Sequence[str]) -> dict[str, tuple[CommandSuite, str]]:
    """By test, its point of the matrix and its program."""
    commands = {}
    for label, point in suite.commands().items():
        programs = {"": point.command[0]}
        if found and point.program and point.program not in found and is_glob(point.program):
            programs = {path: f"./{path}" for path in found if matches_glob(path, point.program)}
        for path, program in programs.items():
            labels = ",".join(filter(None, (path, label)))
            commands[f"{name}[{labels}]" if labels else name] = (point, program)
    return commands


def _command(point: CommandSuite, program: str, common: ProgramSetup) -> Command:
    own = {"args": (*point.command[1:], *point.args), "env": point.env, "pull": point.pull}
    return Command(
        program=program,
        invocation=common.model_copy(update=own),
        skip_status=point.skip_status,
        cases=point.cases,
        compare=point.compare,
    )
