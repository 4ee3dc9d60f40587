"""`testrack run`."""

import secrets
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from jobs.errors import InputError
from orchestrator.cli.connecting import Farm
from orchestrator.cli.dry_run import explain
from orchestrator.cli.following import submit_and_follow
from orchestrator.cli.options import DEFAULT_OUT, Config, Direct, NoSandbox, Out, Server, Suites, Virtual
from orchestrator.cli.picks import picks_of
from orchestrator.cli.projects import job_at
from orchestrator.cli.sources import against_base
from orchestrator.cli.working_tree import ignored_inputs, source_of
from orchestrator.messages.submission import LABEL_CHARS, Submission
from orchestrator.reports.folder import clear_folder


def run(
    job: Annotated[
        Path,
        Argument(
            metavar="PATH", help="A job file, a test program or a CMake build folder.", show_default=False
        ),
    ],
    virtual: Virtual = None,
    out: Out = DEFAULT_OUT,
    server: Server = None,
    base: Annotated[
        str | None,
        Option(metavar="REF", help="Compare failures, tests and speed with the merge base of this."),
    ] = None,
    affected: Annotated[
        bool, Option("--affected", help="With --base: leave out the tests that the change cannot affect.")
    ] = False,
    suite: Suites = None,
    test: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this test or glob. Can be repeated.")
    ] = None,
    key: Annotated[
        str | None, Option(help="With --server: submitting twice with one key makes one run.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show what would be built, and on which devices.")
    ] = False,
    direct: Direct = False,
    no_sandbox: NoSandbox = False,
    config: Config = None,
) -> None:
    """Build a job, run its suites, and write the results."""
    loaded = job_at(job, suite or ())
    farm = Farm(server, virtual, no_sandbox, config, direct)
    picks = picks_of(loaded, suite or [], test or [])
    inquiry = None if base is None else against_base(loaded, base)
    if affected and base is None:
        raise InputError("--affected compares with a base; give --base too, as in --base main")
    inquiry = inquiry and inquiry.model_copy(update={"affected": affected})
    if dry_run:
        raise Exit(explain(loaded, picks, farm.devices(fall_back=True)))
    if key and not server:
        raise InputError("--key is for runs on a farm; give --server too")
    if key and len(key) > LABEL_CHARS:
        raise InputError(f"--key has at most {LABEL_CHARS} characters")
    clear_folder(out)
    source, inputs = source_of(loaded, picks)
    submission = Submission(
        job=loaded.job,
        source=source,
        inputs=inputs,
        source_name=loaded.folder_name,
        picks=picks,
        inquiry=inquiry,
        borrowed=ignored_inputs(loaded, source, with_code=False) if inquiry else None,
        key=key or secrets.token_hex(16),
        command=("testrack", "run", str(job), *farm.flags()),
    )
    with farm.opened() as client:
        report = submit_and_follow(client, submission, out)
    raise Exit(report.status.exit_status)
