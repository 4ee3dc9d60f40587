"""Virtual devices on either transport, with whatever they need fetched first."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from device_agent.health.inventory import Source
from device_agent.programs import drivers
from device_agent.programs.providing import provide
from device_agent.virtual.direct import direct_devices
from device_agent.virtual.rack import virtual_devices
from jobs.errors import ToolError

_SANDBOX_PROGRAMS = ("adb", "adbd", "bwrap", "mksh", "socat", "toybox")


class NoSandboxError(ToolError):
    """Direct devices might still work here."""


def default_driver(say: Callable[[str], None]) -> str:
    try:
        provide("swiftshader", say=say)
    except ToolError as error:
        say(f"Using lavapipe, for want of SwiftShader. {error}")
        return "lavapipe"
    return "swiftshader"


@contextmanager
def offered(
    request: Mapping[str, int], home: Path, say: Callable[[str], None], *, direct: bool
) -> Iterator[Source]:
    provide(*(name for name in request if name in drivers.SOFTWARE), say=say)
    for name in request:
        drivers.driver(name)  # Its lack is no reason to leave the sandbox.
    provide("vulkaninfo", say=say)
    if direct:
        with direct_devices(request, home) as links:
            yield Source(None, links)
        return
    with ExitStack() as stack:
        try:
            provide(*_SANDBOX_PROGRAMS, say=say)
            rack = stack.enter_context(virtual_devices(request, home))
        except ToolError as error:
            raise NoSandboxError(str(error)) from error
        yield Source(rack.adb_port, rack.links)
