"""The life of a builder or an agent."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from testrack.core.errors import InputError
from testrack.core.wire.broker import Broker
from testrack.core.wire.cache import BlobCache
from testrack.core.wire.client import ServerConnection
from testrack.core.wire.uplink import Uplink
from testrack.core.wire.work import Order
from testrack.farm.periodic import Periodic, repeating
from testrack.farm.redis import private_link, redis_answers
from testrack.farm.settings import REDIS_SOCKET, Settings

_REDIS_RETRY_S = 2
_TRIM_EVERY_S = 600
_TRIM_SPARES_S = 6 * 3600
"""A file that was asked for this lately may still be read by a running build or test."""
_STOP_S = 5

log = logging.getLogger(__name__)


class Workplace:
    """What both kinds of worker stand on."""

    def __init__(self, settings: Settings, home: Path) -> None:
        if settings.token is None:
            raise InputError(
                "a worker needs a token; on the server, run `testrack token create NAME --role worker`, "
                "and give the result here as TESTRACK_TOKEN"
            )
        if settings.redis is None and not private_link(home).is_symlink():
            raise InputError(
                "a worker needs the farm's Redis; set TESTRACK_REDIS_URL, "
                "or first start `testrack server` with the same TESTRACK_HOME"
            )
        self.redis_url = settings.redis or f"{REDIS_SOCKET}{private_link(home)}"
        self.connection = ServerConnection(settings.url, settings.token, patience_s=math.inf)
        # Not the folder `blobs`, which is the only copy if a server shares this home.
        self.blobs = BlobCache(home / "cache", self.connection)
        trim = partial(self.blobs.trim, settings.cache_size, spare_s=_TRIM_SPARES_S)
        self._trimming = Periodic("trimming the cache", _TRIM_EVERY_S, trim)

    def work(self, uplink: Uplink, serve: Callable[[int], None], *, on_interrupt: Order) -> None:
        """Hold leases until an interrupt, and then drain them. A second interrupt stops them at once."""
        while not redis_answers(self.redis_url):
            time.sleep(_REDIS_RETRY_S)
        consuming = Broker(self.redis_url).consuming({(uplink.role, uplink.name): serve})
        # In this order, a worker that is turned away takes no message from the one that has its name.
        with uplink.connected(), consuming, repeating([self._trimming]):
            try:
                with suppress(KeyboardInterrupt):
                    log.info("%s %s is ready", uplink.role, uplink.name)
                    raise uplink.refusal.result()
                log.info("draining; a second signal stops the work at once")
                uplink.drain(on_interrupt)
            finally:
                uplink.drain(Order.STOP, _STOP_S)
                uplink.sign_off()
