"""Virtual devices on either transport, with whatever they need fetched first."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from testrack.agent.health.inventory import Source
from testrack.agent.programs import drivers
from testrack.agent.programs.catalog import FOR_THE_SANDBOX
from testrack.agent.programs.providing import provide
from testrack.agent.virtual.direct import direct_devices
from testrack.agent.virtual.rack import virtual_devices
from testrack.core.errors import ToolError


class NoSandboxError(ToolError):
    """Direct devices might still work here."""


def default_driver(say: Callable[[str], None]) -> str:
    try:
        provide("swiftshader", say=say)
    except ToolError as error:
        say(f"Using lavapipe, for want of SwiftShader. {error}")
        return "lavapipe"
    return "swiftshader"


def provide_vulkan(names: Iterable[str], say: Callable[[str], None]) -> None:
    """What devices with these drivers need on any transport."""
    if (pinned := drivers.pinned()) and not drivers.read_all(pinned):
        files = ", ".join(map(str, pinned))
        say(f"Passing over {files}: VK_DRIVER_FILES or VK_ICD_FILENAMES names it, but it gives no driver.")
    for name in names:
        if name in drivers.SOFTWARE:
            provide(name, say=say)
        drivers.driver(name)
    provide("vulkaninfo", say=say)


@contextmanager
def offered(
    request: Mapping[str, int], home: Path, say: Callable[[str], None], *, direct: bool
) -> Iterator[Source]:
    provide_vulkan(request, say)  # Its lack is no reason to leave the sandbox.
    if direct:
        with direct_devices(request, home) as links:
            yield Source(None, links)
        return
    with ExitStack() as stack:
        try:
            provide(*FOR_THE_SANDBOX, say=say)
            rack = stack.enter_context(virtual_devices(request, home))
        except ToolError as error:
            raise NoSandboxError(str(error)) from error
        yield Source(rack.adb_port, rack.links)
