"""Short ways to run a command suite, which is named `t`, on a target."""

from testrack.agent.execution.command import CommandRunner
from tests.agent.work import suite_work


def runner(target, *command, **keys):
    work = suite_work(name="t", command=command, **keys)
    return CommandRunner(target, work, work.programs)


def run(target, *command, **keys):
    commands = runner(target, *command, **keys)
    return list(commands.run(commands.list_tests().tests))


def sh(target, script, **keys):
    """The command's own attempt."""
    return run(target, "sh", "-c", script, **keys)[-1]
