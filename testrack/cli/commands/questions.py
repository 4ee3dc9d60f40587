"""`testrack prove`, `bisect` and `diverge`."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from testrack.cli import sources
from testrack.cli.connecting import Farm
from testrack.cli.experiment import Experiment, after_dashes, with_reference
from testrack.cli.following import submit_and_follow
from testrack.cli.invoking import command_for, invocation_of
from testrack.cli.options import (
    DEFAULT_OUT,
    Args,
    Config,
    Direct,
    Env,
    JobFile,
    NoSandbox,
    Out,
    Server,
    Suites,
    Timeout,
    Virtual,
    pattern,
)
from testrack.cli.projects import job_at
from testrack.cli.selections import selections_of
from testrack.cli.working_tree import ignored_inputs, source_of
from testrack.core.errors import InputError
from testrack.core.job_file.loading import LoadedJob
from testrack.core.sources import GitSource
from testrack.core.vulkan.capture import Tolerance
from testrack.messages.answers import BisectionAnswer, BisectionEnding, DivergenceAnswer, DivergenceEnding
from testrack.messages.questions import MOST_REPEATS, Bisection, Divergence, Proof
from testrack.messages.runs import Invocation, RunReport, Status
from testrack.messages.submission import Submission
from testrack.reports.divergence import conclusion
from testrack.reports.folder import clear_folder
from testrack.reports.wording import plain

_REPEATS_ON_ONE_GPU = 5
_DIVERGENCE_STATUS = {DivergenceEnding.SAME: Status.PASSED, DivergenceEnding.UNOBSERVED: Status.ERROR}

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
    typed = invocation_of("prove", {"--suite": suite, "--test": test}, {"--base": base, "--keep": keep}, out)
    command = command_for(job, farm, Experiment())
    report = _ask(loaded, None, proof, suite or [], test, farm, out, command, typed)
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
    # By their hashes, since HEAD and branches move on.
    span = {"--good": older, "--bad": source.ref}
    typed = invocation_of("bisect", {"--suite": suite, "--test": test}, span, out)
    command = command_for(job, farm, Experiment())
    answer = _ask(loaded, source, Bisection(good=older), suite or [], test, farm, out, command, typed).answer
    if isinstance(answer, BisectionAnswer) and answer.first_bad:
        print(f"\nThe first bad commit is\n{answer.first_bad}")
        return
    ending = answer.ending if isinstance(answer, BisectionAnswer) else BisectionEnding.FARM_TROUBLE
    print(f"\nNo single first bad commit was found: {ending.replace('_', ' ')}")
    status = Status.ERROR if ending is BisectionEnding.FARM_TROUBLE else Status.FAILED
    raise Exit(status.exit_status)


def diverge(
    job: JobFile,
    test: Annotated[list[str], Option(metavar="NAME", help="The test.", show_default=False)],
    args: Args = None,
    reference: Annotated[
        str | None,
        Option(metavar="DRIVER", help="The driver or GPU that is right. Without it, repeat on one GPU."),
    ] = None,
    device: Annotated[
        str | None,
        Option(metavar="PATTERN", help="The suspect's name, driver or GPU; by default, where it fails."),
    ] = None,
    rtol: Annotated[
        float | None,
        Option(min=0, help="Relative tolerance; by default 0.001, and 0.01 for float16."),
    ] = None,
    atol: Annotated[float, Option(min=0, help="Absolute tolerance.")] = Tolerance().atol,
    repeat: Annotated[
        int | None,
        Option(min=1, max=MOST_REPEATS, help="Compare up to this often; by default 5 without --reference."),
    ] = None,
    suite: Suites = None,
    virtual: Virtual = None,
    out: Out = DEFAULT_OUT,
    server: Server = None,
    env: Env = None,
    timeout: Timeout = None,
    direct: Direct = False,
    no_sandbox: NoSandbox = False,
    config: Config = None,
) -> None:
    """Find the first dispatch at which a test's results differ between two GPUs, or from run to run."""
    if not math.isfinite(atol + (rtol or 0)):
        raise InputError("--rtol and --atol must be finite")
    reference, device = pattern("--reference", reference), pattern("--device", device)
    experiment = Experiment(env=env or (), timeout=timeout, args=after_dashes(args))
    loaded = job_at(job, suite or ())
    changed = experiment.applied(loaded.job, selections_of(loaded, suite or [], test))
    # With neither side named, a suite's own comparison may be what shows the suspect.
    loaded = replace(loaded, job=with_reference(changed, reference) if reference or device else changed)
    farm = Farm(server, virtual, no_sandbox, config, direct, device=device, reference=reference)
    question = Divergence(
        reference=reference,
        tolerance=Tolerance(rtol=rtol, atol=atol),
        repeat=repeat or (1 if reference else _REPEATS_ON_ONE_GPU),
    )
    given_atol = None if atol == Tolerance().atol else atol
    options = {"--reference": reference, "--rtol": rtol, "--atol": given_atol, "--repeat": repeat}
    typed = invocation_of("diverge", {"--suite": suite, "--test": test}, options, out)
    command = command_for(job, farm, experiment)
    answer = _ask(loaded, None, question, suite or [], test, farm, out, command, typed).answer
    if not isinstance(answer, DivergenceAnswer):
        raise Exit(Status.ERROR.exit_status)
    print(f"\n{plain(conclusion(answer))}")
    raise Exit(_DIVERGENCE_STATUS.get(answer.ending, Status.FAILED).exit_status)


def _ask(
    loaded: LoadedJob,
    commit: GitSource | None,
    question: Proof | Bisection | Divergence,
    suites: list[str],
    tests: list[str],
    farm: Farm,
    out: Path,
    command: tuple[str, ...],
    invocation: Invocation,
) -> RunReport:
    """Without a `commit`, it is about the working tree."""
    if len(tests) > 1:
        raise InputError("give one --test; it can be a glob")
    selections = selections_of(loaded, suites, [tests[0].strip()])
    clear_folder(out)
    tree, inputs = source_of(loaded, selections)
    submission = Submission(
        job=loaded.job,
        source=commit or tree,
        inputs=inputs,
        source_name=loaded.folder_name,
        selections=selections,
        device=farm.device,
        question=question,
        command=command,
        invocation=invocation,
        borrowed=None if isinstance(question, Divergence) else ignored_inputs(loaded, tree, with_code=True),
    )
    with farm.opened() as client:
        return submit_and_follow(client, submission, out)
