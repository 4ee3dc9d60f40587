"""Every command, by name."""

from importlib.metadata import version
from typing import Annotated

from typer import Exit, Option, Typer

from testrack.cli.commands import (
    compare,
    dashboard,
    devices,
    expectations,
    init,
    machine,
    questions,
    run,
    runs,
    services,
    shaders,
    shell,
    tokens,
)

app = Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def testrack(show_version: Annotated[bool, Option("--version", help="Print the version.")] = False) -> None:
    """Build native GPU tests, run them over adb on phones and SwiftShader hosts, and judge them."""
    if show_version:
        print(f"testrack {version('testrack')}")
        raise Exit


for command in (
    run.run,
    shell.shell,
    dashboard.dashboard,
    init.init,
    questions.prove,
    questions.bisect,
    questions.diverge,
    compare.compare,
    shaders.shaders,
    expectations.expect,
    machine.setup,
    machine.doctor,
    machine.host,
    services.server,
    services.builder,
    services.agent,
):
    app.command()(command)
app.add_typer(devices.app, name="devices")
app.add_typer(runs.app, name="runs")
app.add_typer(tokens.app, name="token")
