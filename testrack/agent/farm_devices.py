"""Which devices a farm's agent offers, and under which names."""

import logging
import re
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from testrack.agent.adb.link import Link
from testrack.agent.adb.server import system_server
from testrack.agent.health.inventory import Source
from testrack.agent.health.settings import DeviceSettings
from testrack.agent.virtual.offer import NoSandboxError, offered
from testrack.agent.virtual.request import parse_request
from testrack.agent.worker import Agent
from testrack.core.errors import InputError, ToolError
from testrack.core.job_file.mapping import refuse
from testrack.core.job_file.values import Name

_HOST_LOCAL = re.compile(r"emulator-\d+|(localhost|127\.[\d.]+|\[::1\]):\d+")

_log = logging.getLogger(__name__)


def _counts(value: Any) -> dict[str, int]:
    """Takes the value of `--virtual`, or the same as a mapping."""
    text = ",".join(f"{key}={count}" for key, count in value.items()) if isinstance(value, dict) else value
    try:
        return parse_request(str(text))
    except InputError as error:
        refuse(str(error).removeprefix("--virtual").lstrip(": "))


class AgentSettings(DeviceSettings):
    name: Name = socket.gethostname()
    attached: bool = True
    """Take every device of this host's adb server."""
    virtual: Annotated[dict[str, int], BeforeValidator(_counts)] = {}
    direct: bool = False
    """Its virtual devices are plain processes, so jobs run on the agent's host, as its user."""
    allow_pytest: bool = False
    """Such suites run on the agent's host, as its user."""

    @model_validator(mode="after")
    def _has_devices(self) -> Self:
        if not (self.attached or self.connect or self.virtual):
            refuse("this agent would have no devices; give `connect` or `virtual`, or leave `attached` on")
        return self


def farm_name(agent: str, serial: str) -> str:
    """Names are unique across a farm, and some serials are unique only on their host."""
    return f"{agent}/{serial}" if _HOST_LOCAL.fullmatch(serial) else serial


@contextmanager
def farm_devices(agent: Agent, settings: AgentSettings, home: Path) -> Iterator[None]:
    with ExitStack() as stack:
        enter = stack.enter_context
        if settings.virtual:
            try:
                rack = enter(offered(settings.virtual, home, _log.info, direct=settings.direct))
            except NoSandboxError as error:  # A farm runs other people's code, so it does not fall back.
                way_out = "With `direct: true` under `agent` it needs no sandbox, and jobs run as its user."
                raise ToolError(f"{error}\n{way_out}") from None
            links = {f"{settings.name}/{name}": link for name, link in (rack.links or {}).items()}
            enter(agent.following(Source(rack.adb_port, links), home))
        if settings.attached or settings.connect:
            port, name_of = system_server(), partial(farm_name, settings.name)
            only = {name_of(serial): Link(port, serial) for serial in settings.connect}
            enter(agent.following(Source(port, None if settings.attached else only), home, name_of))
        yield
