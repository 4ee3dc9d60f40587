"""Finding the farm's Redis."""

import logging
from pathlib import Path

from redis import AuthenticationError, Redis, RedisError

from testrack.core.errors import InputError
from testrack.farm.settings import REDIS_SOCKET

_TIMEOUT_S = 5

log = logging.getLogger(__name__)


def private_link(home: Path) -> Path:
    """Leads to the socket of the Redis that a server starts when none is set."""
    return home / "redis.sock"


def redis_answers(url: str, *, quietly: bool = False) -> bool:
    """A wrong password is an error, which Celery would take for an outage."""
    limits = {"socket_timeout": _TIMEOUT_S, "socket_connect_timeout": _TIMEOUT_S}
    try:
        with Redis.from_url(url.replace(REDIS_SOCKET, "unix://"), **limits) as redis:
            redis.ping()
    except AuthenticationError:
        raise InputError("Redis refused the password; check `redis`, or TESTRACK_REDIS_URL") from None
    except RedisError as error:
        log.log(logging.DEBUG if quietly else logging.WARNING, "cannot reach Redis yet: %s", error)
        return False
    return True
