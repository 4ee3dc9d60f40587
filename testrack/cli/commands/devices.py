"""`testrack devices`."""

import json
from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Context, Option, Typer

from testrack.agent.health import lock
from testrack.cli.connecting import Farm, remote
from testrack.cli.options import AsJson, Config, Direct, NoSandbox, Server, Virtual
from testrack.core.devices import Device, Facts, Health
from testrack.core.errors import InputError
from testrack.messages.devices import FarmDevice

app = Typer()
_Name = Annotated[str, Argument(metavar="DEVICE")]
_Farm = Annotated[
    str | None, Option(metavar="URL", help="Its farm, if any. An admin's token is in TESTRACK_TOKEN.")
]


@app.callback(invoke_without_command=True)
def devices(
    context: Context,
    virtual: Virtual = None,
    server: Server = None,
    as_json: AsJson = False,
    direct: Direct = False,
    no_sandbox: NoSandbox = False,
    config: Config = None,
) -> None:
    """Show each device, its health, and why it is unusable if it is."""
    if context.invoked_subcommand:
        return
    found = Farm(server, virtual, no_sandbox, config, direct).devices(fall_back=False)
    if as_json:
        print(json.dumps([device.model_dump(mode="json") for device in found], indent=2))
    else:
        remedy = "Start an agent for this farm." if server else "Try --virtual swiftshader."
        print("\n".join(map(_describe, found)) or f"No device is attached. {remedy}")


@app.command()
def drain(
    name: _Name, server: _Farm = None, reason: Annotated[str, Option(help="Why, and for whom.")] = "reserved"
) -> None:
    """Keep a device from runs, so that you can debug on it."""
    if server:
        with remote(server) as client:
            client.drain(name, reason)
    else:
        lock.drain(_attached(name), reason)
    print(f"{name} gets no more tests, once those that it is running have ended.")


@app.command()
def release(name: _Name, server: _Farm = None) -> None:
    """Give a drained device back."""
    if server:
        with remote(server) as client:
            client.release(name)
    elif lock.why_drained(name) is None:
        raise InputError(f"{name} is not drained on this machine; for a farm's device, give --server")
    else:
        lock.undrain(name)
    print(f"{name} is back in service.")


def _attached(name: str) -> str:
    from testrack.agent.adb import server, tracking

    if name not in tracking.states(server.system_server()):
        raise InputError(
            f"{name} is not attached; see `testrack devices`, or give --server for a farm's device"
        )
    return name


def _describe(device: Device) -> str:
    details = _details(device.facts, device.health) if device.facts else ()
    return "\n    ".join([f"{device.name}  {'; '.join(_state(device))}", *filter(None, details)])


def _state(device: Device) -> Iterator[str]:
    health = device.health
    yield f"{health.state}: {health.reason}" if health.reason else health.state
    if isinstance(device, FarmDevice):
        if device.run:
            yield f"held by run {device.run}"
        if device.drained is not None:
            yield f"drained: {device.drained}"
        yield f"on agent {device.agent}"


def _details(facts: Facts, health: Health) -> Iterator[str]:
    yield _listed(facts.model, facts.soc, facts.platform, facts.api and f"API {facts.api}", facts.os_build)
    yield _listed(f"ABIs {' '.join(facts.abis)}", facts.labels and f"labels {' '.join(facts.labels)}")
    if facts.lacks_vulkan:
        yield "no Vulkan"
    elif facts.profile:
        yield _listed(facts.gpu, f"{facts.driver} {facts.driver_version}", f"Vulkan {facts.profile.vulkan}")
    else:
        yield "no Vulkan profile, so its capabilities are unknown"
    yield ", ".join(_resources(facts, health))


def _resources(facts: Facts, health: Health) -> Iterator[str]:
    if facts.memory_bytes:
        yield f"{facts.memory_bytes / 2**30:.1f} GiB of memory"
    if health.storage_free_bytes is not None:
        yield f"{health.storage_free_bytes / 2**30:.1f} GiB of storage free"
    if health.battery_percent is not None:
        yield f"battery {health.battery_percent}%"
    if health.temperature_c is not None:
        yield f"{health.temperature_c:.1f} °C"


def _listed(*parts: object) -> str:
    return ", ".join(str(part) for part in parts if part)
