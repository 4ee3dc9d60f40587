"""`testrack server`, `builder` and `agent`."""

import logging
import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from testrack.cli.options import Config
from testrack.core.errors import TestrackError
from testrack.core.home import home
from testrack.core.wire.work import Order
from testrack.farm.json_log import log_as_json

log = logging.getLogger(__name__)


def server(config: Config = None) -> None:
    """Keep a farm's record, serve its API, and hand out its work."""
    from testrack.cli.settings import load_settings
    from testrack.farm.server import running_server

    settings = load_settings(config)
    with _service("server"), ExitStack() as stack:
        redis_url = settings.redis or stack.enter_context(_own_redis())
        stack.enter_context(running_server(settings, home(), redis_url))
        while True:
            signal.pause()


def builder(config: Config = None) -> None:
    """Check out and build for a farm."""
    from testrack.agent.programs import locate
    from testrack.cli.settings import load_settings
    from testrack.farm.builder import run_builder

    settings = load_settings(config)
    with _service("builder"):
        run_builder(settings, home(), locate.find("bwrap"), [config] if config else [])


def agent(config: Config = None) -> None:
    """Run a farm's tests on this host's devices."""
    from testrack.agent.farm_devices import farm_devices
    from testrack.agent.worker import Agent
    from testrack.cli.settings import load_settings
    from testrack.farm.worker import Workplace

    settings = load_settings(config)
    with _service("agent"):
        own, place = settings.agent, Workplace(settings, home())
        worker = Agent(own.name, place.connection, place.blobs, own, allow_pytest=own.allow_pytest)
        with farm_devices(worker, own, home()):
            place.work(worker.uplink, worker.serve, on_interrupt=Order.YIELD)


@contextmanager
def _service(name: str) -> Iterator[None]:
    """Ends the process. SIGTERM and SIGINT arrive in the block as KeyboardInterrupt."""
    log_as_json(name)
    status = 0
    try:
        yield
    except KeyboardInterrupt:
        pass
    except Exception as error:
        log.error("%s", error, exc_info=not isinstance(error, TestrackError))
        status = getattr(error, "exit_status", TestrackError.exit_status)
    log.info("stopped")
    os._exit(status)  # Python would wait for Celery's threads, which may be waiting for the server.


@contextmanager
def _own_redis() -> Iterator[str]:
    from testrack.farm.redis import private_link
    from testrack.farm.settings import REDIS_SOCKET
    from testrack.local.private_redis import private_redis

    with private_redis(logging.getLogger(__name__).info) as url:
        link = private_link(home())
        if not link.exists():  # Or a second server, about to find its port taken, would strand the workers.
            link.unlink(missing_ok=True)
            link.symlink_to(Path(url.removeprefix(REDIS_SOCKET)))
        log.info("no Redis is set, so a private one runs; only workers with this TESTRACK_HOME can reach it")
        yield url
