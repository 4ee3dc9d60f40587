"""A user's shell, or one command of theirs, where a suite's tests would run."""

import os
from collections.abc import Sequence

from testrack.agent.execution.process import launch_of
from testrack.agent.execution.runner import Target
from testrack.core.wire.programs import Commands, FrameworkPrograms
from testrack.core.wire.work import SuiteWork


def visit(target: Target, work: SuiteWork, command: Sequence[str]) -> int:
    """On this process's own streams. Gives its exit status."""
    programs = work.programs
    if isinstance(programs, Commands):
        first = next(iter(programs.tests.values()))
        program, env = first.program, first.invocation.env
    else:
        program = f"./{programs.paths[0]}" if isinstance(programs, FrameworkPrograms) else "sh"
        env = programs.invocation.env
    terminal = {"TERM": os.environ["TERM"]} if "TERM" in os.environ else {}
    return target.link.attach(launch_of(target, program, command or ["sh"], terminal | env))
