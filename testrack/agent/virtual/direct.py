"""Virtual devices that are plain processes on this host: no adb, no namespaces and no port."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from testrack.agent.direct.link import DirectLink
from testrack.agent.programs import drivers, locate
from testrack.agent.virtual.disks import free_disk
from testrack.agent.virtual.image import host_environment
from testrack.core.home import plainly_named
from testrack.core.processes import scratch_folder

# An agent's own environment holds its token, and a shell's would make results depend on who ran them.
_INHERITED = ("HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "PYTHONPATH", "LD_LIBRARY_PATH")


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
