"""The farm that a command's options name: a server, or this machine."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from testrack.cli.options import say
from testrack.client import Client
from testrack.core.devices import Device
from testrack.core.errors import InputError
from testrack.core.home import home
from testrack.core.wire.client import ServerConnection
from testrack.local.tidying import tidy

if TYPE_CHECKING:
    from testrack.agent.local_devices import DeviceChoice
    from testrack.agent.worker import Perform


@contextmanager
def remote(url: str) -> Iterator[Client]:
    with closing(ServerConnection(url, os.environ.get("TESTRACK_TOKEN", "").strip())) as connection:
        yield Client(connection, home(), is_farm=True)


@contextmanager
def for_reading(url: str | None) -> Iterator[Client]:
    """A farm, or else the runs in this machine's home."""
    if url:
        with remote(url) as client:
            yield client
        return
    from testrack.local.history import served_history

    with (
        served_history(home()) as history,
        closing(ServerConnection(history.url, history.token, is_own=True)) as connection,
    ):
        yield Client(connection, home())


@dataclass(frozen=True)
class Farm:
    """A server, or else this machine."""

    server: str | None = None
    virtual: str | None = None
    no_sandbox: bool = False
    config: Path | None = None
    """A farm's settings, of which this machine's devices take those of `agent`."""
    direct: bool = False
    device: str | None = None
    reference: str | None = None
    """Patterns for devices. This machine starts a software driver that they name."""
    perform: "Perform | None" = None
    """What this machine's agent does in place of a suite's work."""

    def __post_init__(self) -> None:
        if self.server and (self.virtual is not None or self.no_sandbox or self.direct):
            raise InputError(
                "--server uses the farm's devices; leave out --virtual, --direct and --no-sandbox"
            )

    def flags(self) -> list[str]:
        given = {"--server": self.server, "--virtual": self.virtual, "--config": self.config}
        given["--device"] = self.device
        words = [word for flag, value in given.items() if value for word in (flag, str(value))]
        switches = {"--no-sandbox": self.no_sandbox, "--direct": self.direct}
        return [*words, *(flag for flag, is_on in switches.items() if is_on)]

    @contextmanager
    def opened(self) -> Iterator[Client]:
        tidy(home())
        if self.server:
            with remote(self.server) as client:
                yield client
            return
        from testrack.local.farm import local_farm

        with local_farm(self.choice(fall_back=True), home(), say, self.perform) as client:
            yield client

    def devices(self, *, fall_back: bool) -> list[Device]:
        if self.server:
            with remote(self.server) as client:
                return list(client.devices())
        from testrack.agent.local_devices import look

        return look(self.choice(fall_back=fall_back), home(), say)

    def choice(self, *, fall_back: bool) -> "DeviceChoice":
        from testrack.agent.local_devices import DeviceChoice
        from testrack.agent.programs.drivers import SOFTWARE

        driver = (self.device or "").lower().partition(":")[0]
        choice = DeviceChoice(
            virtual=driver if self.virtual is None and driver in SOFTWARE else self.virtual,
            attached=not self.direct,
            direct=self.direct or self.no_sandbox,
            fall_back=fall_back,
            reference=self.reference,
        )
        if not self.config:
            return choice
        from testrack.cli.settings import load_settings

        return replace(choice, settings=load_settings(self.config).agent)
