"""Virtual devices on either transport, with whatever they need fetched first."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from testrack.agent.direct.link import DirectLink
from testrack.agent.health.inventory import Source
from testrack.agent.programs import drivers, locate
from testrack.agent.programs.catalog import FOR_THE_SANDBOX
from testrack.agent.programs.providing import provide
from testrack.agent.virtual.disks import free_disk
from testrack.agent.virtual.image import host_environment
from testrack.agent.virtual.rack import virtual_devices
from testrack.core.errors import ToolError
from testrack.core.home import plainly_named
from testrack.core.processes import scratch_folder

# An agent's own environment holds its token, and a shell's would make results depend on who ran them.
_INHERITED = ("HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "PYTHONPATH", "LD_LIBRARY_PATH")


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


@contextmanager
def direct_devices(request: Mapping[str, int], home: Path) -> Iterator[dict[str, DirectLink]]:
    """The requested devices, by name."""
    chosen = [drivers.driver(name) for name in request]
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        (scratch / "bin").mkdir()
        (scratch / "bin/vulkaninfo").symlink_to(locate.program("vulkaninfo"))
        inherited["PATH"] = os.pathsep.join([*os.get_exec_path(), str(scratch / "bin")])
        links = {}
        for driver in chosen:
            vulkan = host_environment(driver, scratch)
            for _ in range(request[driver.name]):
                disk = stack.enter_context(free_disk(plainly_named(home), driver.name))
                (temporary := scratch / disk.name).mkdir()
                links[disk.name] = DirectLink(disk, inherited | {"TMPDIR": str(temporary)}, vulkan)
        yield links
