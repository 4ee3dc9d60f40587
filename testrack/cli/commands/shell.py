"""`testrack shell`."""

import signal
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from rich.console import Console
from typer import Argument, Exit, Option

from testrack.cli import options
from testrack.cli.connecting import Farm
from testrack.cli.experiment import Experiment
from testrack.cli.following import follow, report_errors, submit
from testrack.cli.options import pattern, say
from testrack.cli.projects import job_at
from testrack.cli.selections import selections_of
from testrack.cli.working_tree import source_of
from testrack.core.errors import InputError
from testrack.core.job_file.job import Job
from testrack.core.wire.events import Listed
from testrack.core.wire.work import SuiteWork
from testrack.messages.runs import Status
from testrack.messages.submission import Submission

if TYPE_CHECKING:
    from testrack.agent.execution.runner import Target

_NOT_FOUND_STATUS = 127


def shell(
    job: options.JobFile,
    command: Annotated[
        list[str] | None, Argument(metavar="[-- COMMAND]", help="Run this, and no shell.", show_default=False)
    ] = None,
    suite: Annotated[
        str | None,
        Option(metavar="NAME", help="The suite, if the job has several.", autocompletion=options.suite_names),
    ] = None,
    device: options.Device = None,
    virtual: options.Virtual = None,
    env: options.Env = None,
    direct: options.Direct = False,
    no_sandbox: options.NoSandbox = False,
    config: options.Config = None,
) -> None:
    """Open a shell on a device, in a suite's working directory, with its files and environment."""
    from testrack.agent.execution.visit import visit

    loaded = job_at(job, [suite] if suite else ())
    if not (suite or len(loaded.job.suites) == 1):
        raise InputError(f"choose a suite with --suite: {', '.join(loaded.job.suites)}")
    selections = selections_of(loaded, [suite or next(iter(loaded.job.suites))], [])
    farm = Farm(None, virtual, no_sandbox, config, direct, device=pattern("--device", device))
    source, inputs = source_of(loaded, selections)
    submission = Submission(
        job=_once(Experiment(env=env or ()).applied(loaded.job, selections), selections[0].suite),
        source=source,
        inputs=inputs,
        source_name=loaded.folder_name,
        selections=selections,
        device=farm.device,
        list_only=True,
    )
    # The run builds and deploys as any other. Asked for the suite's tests, the agent lends its device.
    lent: Future[tuple[Target, SuiteWork]] = Future()
    returned: Future[None] = Future()

    def lend(target: "Target", work: SuiteWork) -> Iterator[Listed]:
        if not lent.done():
            lent.set_result((target, work))
        returned.result()
        yield Listed(tests=())

    with replace(farm, perform=lend).opened() as client:
        try:
            report = follow(client, submit(client, submission), Console(stderr=True), until=lent.done)
            if not lent.done():
                raise Exit(report_errors(report) or Status.ERROR.exit_status)
            target, work = lent.result()
            say(f"{selections[0].suite} on {target.name}, in {target.folder}")
            with _interrupts_left_to_the_child():
                status = visit(target, work, command or ())
        finally:
            returned.set_result(None)
    if status == _NOT_FOUND_STATUS and command and not farm.direct:
        say("A device has only its own programs. With --direct it has this host's, such as a debugger.")
    raise Exit(status)


def _once(job: Job, name: str) -> Job:
    return job.model_copy(update={"suites": job.suites | {name: job.suites[name].on_one_device()}})


@contextmanager
def _interrupts_left_to_the_child() -> Iterator[None]:
    """A debugger lives on after Ctrl-C."""
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
