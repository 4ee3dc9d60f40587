"""The commands that a report offers to be pasted. Each is empty for a run that has no command line."""

import re
import shlex
from collections.abc import Iterable, Sequence
from itertools import pairwise, takewhile
from pathlib import PurePath

from testrack.core.devices import Gpu
from testrack.core.job_file.device_matching import exact_pattern, is_named
from testrack.core.outcomes import Verdict
from testrack.messages.answers import BaseAnswer
from testrack.messages.results import Result
from testrack.messages.runs import DEFAULT_OUT, RunReport
from testrack.reports.wording import UNPRINTABLE, one_line


def run_command(report: RunReport) -> str:
    """The same run once more."""
    if report.rerun_of and report.command:  # No options of `run` can name its tests, each with its device.
        server = _value(report.command, "--server")
        words = ["testrack", "runs", "rerun", str(report.rerun_of)]
        return shlex.join([*words, "--server", server] if server else words)
    typed = report.invocation
    choice = typed.choice or (("--affected",) if report.left_out and _options(report) else ())
    return _command(report, typed.verb, [*_options(report), *choice])


def rerun_command(report: RunReport, result: Result) -> str:
    """The one test, after its polluters, where it failed."""
    options = _options(report) if report.invocation.verb == "run" else ()
    own = [*options, "--device", _place(report, result), *_naming(result.suite, result.tests_to_rerun)]
    return _command(report, "run", own, without=["--device"])


def diverge_command(report: RunReport, result: Result) -> str:
    """Empty unless the test passed on another GPU."""
    if not result.passes_on:
        return ""
    test = _naming(result.suite, [result.case_of or result.test])
    sides = ("--device", _place(report, result), "--reference", result.passes_on)
    return _command(report, "diverge", [*test, *sides], without=["--device", "--repeat"])


def scope(report: RunReport) -> str:
    """A sentence on where the commands apply."""
    folder = report.invocation.folder
    if not (report.command and (folder or report.commit)):
        return ""
    where = f"in {one_line(folder, 4096)}" if folder else "in the project's checkout"
    if not report.commit:
        return f"The commands apply {where}, to its files as they were then."
    changes = " with the uncommitted changes that it had then" if report.dirty else ""
    return f"The commands apply {where}, at commit {report.commit[:10]}{changes}."


def scope_of_failures(report: RunReport) -> str:
    """For a report that has commands only beside its failures."""
    return scope(report) if any(map(report.counts.get, Verdict)) else ""


def _command(report: RunReport, verb: str, options: Sequence[str], without: Sequence[str] = ()) -> str:
    """`without` are options that have a value."""
    command = report.command
    if command[1:2] != ("run",):
        return ""
    end = command.index("--") if "--" in command else len(command)
    pairs = pairwise(command[1:end])
    kept = [word for before, word in pairs if before not in without and word not in without]
    out = ("--out", _beside(report.invocation.out))
    return shlex.join([command[0], verb, *kept, *out, *options, *command[end:]])


def _options(report: RunReport) -> tuple[str, ...]:
    """Nobody typed those of a pull request's run."""
    if not report.invocation.options and isinstance(report.answer, BaseAnswer) and report.answer.commit:
        return ("--base", report.answer.commit)
    return report.invocation.options


def _beside(out: str) -> str:
    """`results` gives `results-rerun`, and that `results-rerun-2`, so a chain of reruns replaces none."""
    path = PurePath(out)
    if path.name in ("", ".."):
        path /= DEFAULT_OUT
    if earlier := re.fullmatch(r"(.*-rerun)(?:-([0-9]{1,9}))?", path.name):
        return str(path.with_name(f"{earlier[1]}-{int(earlier[2] or 1) + 1}"))
    return f"{path}-rerun"


def _place(report: RunReport, result: Result) -> str:
    """A pattern for `--device`."""
    stem = re.sub(r"-[0-9]+$", "", result.device)
    is_local = report.invocation.folder and not _value(report.command, "--server")
    if _value(report.command, "--virtual") or (is_local and stem == result.driver):
        # A virtual device's number depends on what else is running.
        return stem if stem == result.driver else f"{stem}-*"
    if is_local or _is_singular(report, result):
        return result.device
    return exact_pattern(result.driver, result.gpu)


def _is_singular(report: RunReport, result: Result) -> bool:
    """Another device with its GPU might not do."""
    own = _value(report.command, "--device")
    systems = {(each.driver_version, each.os_build) for each in report.plan if Gpu.of(each) == Gpu.of(result)}
    was_named = own is not None and is_named(own, result.device, "", "")
    return was_named or result.gpu == "unknown" or result.group.endswith(result.device) or len(systems) > 1


def _value(command: Sequence[str], option: str) -> str | None:
    own = takewhile(lambda word: word != "--", command)
    return next((word for before, word in pairwise(own) if before == option), None)


def _naming(suite: str, tests: Iterable[str]) -> list[str]:
    # --test takes a glob, so `?` stands in for a character that cannot be pasted.
    return ["--suite", suite, *(word for test in tests for word in ("--test", UNPRINTABLE.sub("?", test)))]
