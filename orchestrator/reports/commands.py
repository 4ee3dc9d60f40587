"""The commands that a report offers to be pasted."""

import shlex
from collections.abc import Iterable, Sequence

from orchestrator.messages.results import Result
from orchestrator.messages.runs import RunReport
from orchestrator.reports.wording import UNPRINTABLE


def run_command(report: RunReport, *options: str) -> str:
    """Empty for a run that was not started from a command line."""
    return _with_options(report.command, options) if report.command else ""


def _with_options(command: Sequence[str], options: Sequence[str], without: Sequence[str] = ()) -> str:
    """`without` are options that have a value."""
    end = command.index("--") if "--" in command else len(command)
    pairs = zip(("", *command), command[:end], strict=False)
    kept = [word for before, word in pairs if before not in without and word not in without]
    return shlex.join([*kept, *options, *command[end:]])


def rerun_command(report: RunReport, result: Result) -> str:
    return run_command(report, *_naming(result.suite, result.tests_to_rerun))


def diverge_command(report: RunReport, result: Result) -> str:
    """Empty unless the test passed on another GPU."""
    if not (result.passes_on and report.command[1:2] == ("run",)):
        return ""
    program, _, *options = report.command
    test = _naming(result.suite, [result.case_of or result.test])
    sides = ("--device", result.device, "--reference", result.passes_on)
    return _with_options([program, "diverge", *options], [*test, *sides], ("--device", "--repeat"))


def _naming(suite: str, tests: Iterable[str]) -> list[str]:
    # --test takes a glob, so `?` stands in for a character that cannot be pasted.
    return ["--suite", suite, *(word for test in tests for word in ("--test", UNPRINTABLE.sub("?", test)))]
