"""`testrack setup`, `doctor` and `host`: this machine's programs and drivers."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from testrack.cli.options import Config, Direct, Virtual, say
from testrack.core.errors import InputError, ToolError
from testrack.core.home import home


def setup(
    export: Annotated[
        Path | None, Option(metavar="FILE", help="Also write them to this file, for a host with no network.")
    ] = None,
    source: Annotated[
        Path | None, Option("--from", metavar="FILE", help="Take them from this export, and fetch nothing.")
    ] = None,
) -> None:
    """Get the programs and drivers that this machine lacks, without root."""
    from testrack.agent.programs import carrying, providing

    tell = partial(print, flush=True)
    if export and source:
        raise InputError("Give --export on the host with a network, and --from on the other; not both.")
    if export:
        carrying.export(export, tell)
        return
    if source:
        carrying.take(source, tell)
    else:
        providing.set_up(tell)
    providing.conclude(tell)


def doctor(
    device: Annotated[
        str | None,
        Option(metavar="PATTERN", help="Instead, try the devices with this name, driver or GPU."),
    ] = None,
    virtual: Virtual = None,
    direct: Direct = False,
    config: Config = None,
) -> None:
    """Say what is missing on this machine, and how to get it."""
    if device is not None or virtual is not None or direct:
        from testrack.agent.assumptions.doctor import examine_devices
        from testrack.agent.local_devices import local_devices
        from testrack.cli.connecting import Farm

        choice = Farm(virtual=virtual, config=config, direct=direct).choice(fall_back=False)
        with local_devices(choice, home(), say) as source:
            pattern = "*" if device is None else device
            is_sound = examine_devices(pattern, source, choice.settings, home(), print)
        raise Exit(0 if is_sound else ToolError.exit_status)

    from testrack.agent.doctor import checks

    found = checks()
    for check in found:
        lack = "MISSING" if check.required else "absent"
        state = "ok" if check.ok else lack
        print(f"{state:8}{check.name:14}{check.detail}".replace("\n", "\n" + " " * 22))
    raise Exit(ToolError.exit_status if any(check.required and not check.ok for check in found) else 0)


def host(
    driver: Annotated[str, Option(help="The Vulkan driver to offer.")] = "swiftshader",
    listen: Annotated[
        str, Option(metavar="HOST:PORT", help="Whoever reaches it gets a shell.")
    ] = "127.0.0.1:15555",
    no_sandbox: Annotated[
        bool, Option("--no-sandbox", help="Run adbd bare, which opens a shell on the network.")
    ] = False,
) -> None:
    """Offer this machine's Vulkan driver as a device, for an agent to connect to."""
    from testrack.agent.virtual.device import BARE_WARNING
    from testrack.agent.virtual.host import serve_host

    if no_sandbox:
        say(BARE_WARNING)
    serve_host(driver, listen, home(), not no_sandbox, say)
