"""`testrack run`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from testrack.cli import options
from testrack.cli.commands.dry_run import explain
from testrack.cli.connecting import Farm
from testrack.cli.experiment import Experiment, after_dashes
from testrack.cli.following import list_tests, submit_and_follow
from testrack.cli.invoking import command_for, invocation_of
from testrack.cli.options import DEFAULT_OUT, pattern
from testrack.cli.projects import job_at
from testrack.cli.selections import selections_of
from testrack.cli.sources import against_base
from testrack.cli.working_tree import ignored_inputs, source_of
from testrack.core.errors import InputError
from testrack.messages.submission import LABEL_CHARS, Submission
from testrack.reports.folder import clear_folder

_CLASHES = (
    ("--list", "--base"),
    ("--list", "--watch"),
    ("--list", "--dry-run"),
    ("--watch", "--dry-run"),
    ("--watch", "--key"),
    ("--fail-fast", "--base"),
)


def run(
    job: Annotated[
        Path,
        Argument(
            metavar="PATH", help="A job file, a test program or a CMake build folder.", show_default=False
        ),
    ],
    args: options.Args = None,
    virtual: options.Virtual = None,
    device: options.Device = None,
    out: options.Out = DEFAULT_OUT,
    server: options.Server = None,
    base: Annotated[
        str | None,
        Option(metavar="REF", help="Compare failures, tests and speed with the merge base of this."),
    ] = None,
    affected: Annotated[
        bool, Option("--affected", help="With --base: leave out the tests that the change cannot affect.")
    ] = False,
    suite: options.Suites = None,
    test: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this test or glob. Can be repeated.")
    ] = None,
    env: options.Env = None,
    repeat: Annotated[int | None, Option(min=1, max=10_000, help="Execute each test this often.")] = None,
    timeout: options.Timeout = None,
    fail_fast: Annotated[bool, Option("--fail-fast", help="Stop at the first failure.")] = False,
    list_only: Annotated[bool, Option("--list", help="Print the tests, and run none.")] = False,
    verbose: Annotated[bool, Option("--verbose", "-v", help="Show the tests' output as it comes.")] = False,
    watch: Annotated[bool, Option("--watch", help="Run again whenever a file changes.")] = False,
    key: Annotated[
        str | None, Option(help="With --server: submitting twice with one key makes one run.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show what would be built, and on which devices.")
    ] = False,
    direct: options.Direct = False,
    no_sandbox: options.NoSandbox = False,
    config: options.Config = None,
) -> None:
    """Build a job, run its suites, and write the results."""
    given = {"--list": list_only, "--watch": watch, "--dry-run": dry_run, "--fail-fast": fail_fast}
    _check(
        given | {"--base": base is not None, "--key": bool(key)}, affected=affected, key=key, server=server
    )
    experiment = Experiment(env=env or (), repeat=repeat, timeout=timeout, args=after_dashes(args))
    farm = Farm(server, virtual, no_sandbox, config, direct, device=pattern("--device", device))
    if dry_run:
        loaded = job_at(job, suite or ())
        selections = selections_of(loaded, suite or [], test or [])
        loaded = replace(loaded, job=experiment.applied(loaded.job, selections))
        raise Exit(explain(loaded, selections, farm.devices(fall_back=True), farm.device))

    def prepare() -> tuple[Submission, list[Path]]:
        """With the files and folders that it comes from."""
        loaded = job_at(job, suite or ())
        selections = selections_of(loaded, suite or [], test or [])
        changed = experiment.applied(loaded.job, selections)
        if question := None if base is None else against_base(loaded, base):
            base_job = question.job and experiment.applied(question.job, selections)
            question = question.model_copy(update={"affected": affected, "job": base_job})
        if not (list_only or watch):
            clear_folder(out)
        source, inputs = source_of(loaded, selections)
        submission = Submission(
            job=changed,
            source=source,
            inputs=inputs,
            source_name=loaded.folder_name,
            selections=selections,
            device=farm.device,
            question=question,
            borrowed=ignored_inputs(loaded, source, with_code=False) if question else None,
            key=key,
            command=command_for(job, farm, experiment),
            invocation=invocation_of(
                "run",
                {"--suite": suite, "--test": test, "--affected": affected},
                {"--base": base, "--fail-fast": fail_fast, "--verbose": verbose},
                out,
            ),
            experiment=changed != loaded.job,
            fail_fast=fail_fast,
            verbose=verbose,
            list_only=list_only,
        )
        return submission, loaded.places

    if watch:
        from testrack.cli.commands.watching import keep_running

        keep_running(farm, prepare, out)
    submission, _ = prepare()
    with farm.opened() as client:
        if list_only:
            raise Exit(list_tests(client, submission))
        report = submit_and_follow(client, submission, out)
    raise Exit(report.status.exit_status)


def _check(given: dict[str, bool], *, affected: bool, key: str | None, server: str | None) -> None:
    for one, other in _CLASHES:
        if given[one] and given[other]:
            raise InputError(f"{one} does not go with {other}; leave one out")
    if affected and not given["--base"]:
        raise InputError("--affected compares with a base; give --base too, as in --base main")
    if key and not (server or given["--dry-run"]):
        raise InputError("--key is for runs on a farm; give --server too")
    if key and len(key) > LABEL_CHARS:
        raise InputError(f"--key has at most {LABEL_CHARS} characters")
