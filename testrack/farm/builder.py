"""A farm's builder, which runs other people's code beside its own token."""

import logging
from collections.abc import Sequence
from pathlib import Path

from testrack.builder.errors import LackingError
from testrack.builder.executor import BuildExecutor
from testrack.builder.sandbox import Sandbox
from testrack.builder.worker import Builder
from testrack.core.errors import ToolError
from testrack.core.home import plainly_named
from testrack.core.wire.work import Order
from testrack.farm.settings import REDIS_SOCKET, Settings
from testrack.farm.worker import Workplace

_REMEDY = "`sandbox: false` under `builder:` does without, and lets every job read its token"

log = logging.getLogger(__name__)


def run_builder(settings: Settings, home: Path, bwrap: Path | None, secrets: Sequence[Path]) -> None:
    """`secrets` are files that build steps must not read."""
    own, place = settings.builder, Workplace(settings, home)
    if place.redis_url.startswith(REDIS_SOCKET):
        secrets = [*secrets, Path(place.redis_url.removeprefix(REDIS_SOCKET))]
    sandbox = None
    if not own.sandbox:
        log.warning("build steps run without a sandbox, so every job can read this builder's token")
    elif bwrap:
        sandbox = Sandbox(bwrap, [*secrets, home, *own.hide], repositories=own.local_repositories)
    else:
        raise ToolError(f"the sandbox needs bwrap; run `testrack setup`. {_REMEDY}")
    executor = BuildExecutor(plainly_named(home), place.blobs, sandbox=sandbox)
    try:
        executor.check_sandbox()
    except LackingError as error:
        raise ToolError(f"{error}. Allow user namespaces; {_REMEDY}") from None
    builder = Builder(own.name, place.connection, executor, slots=own.slots)
    place.work(builder.uplink, builder.serve, on_interrupt=Order.CONTINUE)
