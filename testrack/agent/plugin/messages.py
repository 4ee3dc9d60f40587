"""What the holder of a device tells the pytest process that uses it."""

import signal

from testrack.agent.adb.link import Link
from testrack.agent.direct.link import DirectLink
from testrack.agent.health.settings import DeviceSettings
from testrack.agent.tracer.kit import Kit
from testrack.agent.transport import Transport
from testrack.core.devices import Facts
from testrack.core.record import Record
from testrack.core.storage.bundle import Bundle

DUMP_AND_DIE = signal.SIGUSR2
"""In a job: print where each thread is, and end."""


def sendable(link: Transport) -> Link | DirectLink:
    assert isinstance(link, Link | DirectLink)
    return link


class DeviceHandle(Record):
    """A held device, and a working directory on it."""

    name: str
    link: Link | DirectLink
    facts: Facts
    workdir: str
    storage_limit_bytes: int = DeviceSettings().storage_limit
    bundle: Bundle = Bundle()
    """The files that are deployed there already, and lie in pytest's working directory too."""
    neighbours: frozenset[str] = frozenset()
    """Further paths that may be there and must stay, for the other suites of a job."""
    kit: Kit = Kit()
    trace_channel: str = ""
    """Where the agent listens for the tracer's records."""


class Opening(Record):
    """In a job, the first message. The answer is `Listed`."""

    handle: DeviceHandle
    timeout_s: float


class RunTest(Record):
    """In a job: run one test now, and answer with its `Attempt`."""

    test: str
    following: str | None
    """Fixtures that this test shares stay set up."""
