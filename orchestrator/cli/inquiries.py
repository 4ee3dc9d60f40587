"""`testrack prove` and `testrack bisect`."""

import secrets
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from jobs.errors import InputError
from jobs.sources import GitSource
from jobs.spec.loading import LoadedJob
from orchestrator.cli import sources
from orchestrator.cli.connecting import Farm
from orchestrator.cli.following import submit_and_follow
from orchestrator.cli.options import DEFAULT_OUT, Config, Direct, JobFile, NoSandbox, Out, Suites, Virtual
from orchestrator.cli.picks import picks_of
from orchestrator.cli.projects import job_at
from orchestrator.cli.working_tree import ignored_inputs, source_of
from orchestrator.messages.answers import BisectionAnswer, BisectionEnding
from orchestrator.messages.inquiries import Bisection, Proof
from orchestrator.messages.runs import RunReport, Status
from orchestrator.messages.submission import Submission
from orchestrator.reports.folder import clear_folder

# A list, because a plain option would silently drop all but the last.
Test = Annotated[list[str], Option(metavar="NAME", help="The test, or a glob.", show_default=False)]


def prove(
    job: JobFile,
    base: Annotated[str, Option(metavar="REF", help="The branch or commit that lacks the fix.")],
    test: Test,
    keep: Annotated[
        list[str] | None,
        Option(metavar="GLOB", help="Changed files that are not the fix; by default, the test files."),
    ] = None,
    suite: Suites = None,
    virtual: Virtual = None,
    out: Out = DEFAULT_OUT,
    direct: Direct = False,
    no_sandbox: NoSandbox = False,
    config: Config = None,
) -> None:
    """Show that a test fails without the working tree's fix, and passes with it."""
    loaded = job_at(job, suite or ())
    farm = Farm(virtual=virtual, no_sandbox=no_sandbox, config=config, direct=direct)
    proof = Proof(base=sources.merge_base(loaded, base), keep=tuple(keep or ()))
    report = _inquire(loaded, None, proof, suite or [], test, farm, out)
    raise Exit(report.status.exit_status)


def bisect(
    job: JobFile,
    good: Annotated[str, Option(metavar="REF", help="A commit at which the test passes.")],
    bad: Annotated[str, Option(metavar="REF", help="A later one at which it fails.")],
    test: Test,
    suite: Suites = None,
    virtual: Virtual = None,
    out: Out = DEFAULT_OUT,
    direct: Direct = False,
    no_sandbox: NoSandbox = False,
    config: Config = None,
) -> None:
    """Find the first commit at which a test fails, and print its hash last."""
    loaded = job_at(job, suite or ())
    farm = Farm(virtual=virtual, no_sandbox=no_sandbox, config=config, direct=direct)
    older, source = sources.span(loaded, good, bad)
    answer = _inquire(loaded, source, Bisection(good=older), suite or [], test, farm, out).answer
    if isinstance(answer, BisectionAnswer) and answer.first_bad:
        print(f"\nThe first bad commit is\n{answer.first_bad}")
        return
    ending = answer.ending if isinstance(answer, BisectionAnswer) else BisectionEnding.FARM_TROUBLE
    print(f"\nNo single first bad commit was found: {ending.replace('_', ' ')}")
    status = Status.ERROR if ending is BisectionEnding.FARM_TROUBLE else Status.FAILED
    raise Exit(status.exit_status)


def _inquire(
    loaded: LoadedJob,
    commit: GitSource | None,
    inquiry: Proof | Bisection,
    suites: list[str],
    tests: list[str],
    farm: Farm,
    out: Path,
) -> RunReport:
    """Without a `commit`, it is about the working tree."""
    if len(tests) > 1:
        raise InputError("give one --test; it can be a glob")
    picks = picks_of(loaded, suites, [tests[0].strip()])
    clear_folder(out)
    tree, inputs = source_of(loaded, picks)
    submission = Submission(
        job=loaded.job,
        source=commit or tree,
        inputs=inputs,
        source_name=loaded.folder_name,
        picks=picks,
        inquiry=inquiry,
        borrowed=ignored_inputs(loaded, tree, with_code=True),
        key=secrets.token_hex(16),
    )
    with farm.opened() as client:
        return submit_and_follow(client, submission, out)
