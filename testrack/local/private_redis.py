"""A private Redis on a unix socket, started again if it dies."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from testrack.agent.programs import locate
from testrack.agent.programs.providing import provide
from testrack.agent.virtual.service import BOOT_POLL_S, WATCH_POLL_S, Service
from testrack.core.clock import awake
from testrack.core.processes import scratch_folder, tethered

_SOCKET = "redis"
_BOOT_TIMEOUT_S = 30


def _to_stderr(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def private_redis(say: Callable[[str], None] = _to_stderr) -> Iterator[str]:
    """Gives Celery's URL for it. `say` gets the progress, if Redis has to be fetched."""
    provide("redis-server", say=say)
    argv = [str(locate.program("redis-server")), "--port", "0", "--unixsocket", _SOCKET]
    argv += ["--unixsocketperm", "700", "--save", "", "--appendonly", "no"]
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        redis = Service("redis", folder, lambda log: tethered(argv, cwd=folder, stdout=log, stderr=log))
        stack.enter_context(redis)
        _await_socket(redis, folder / _SOCKET)
        stop = threading.Event()
        keeper = threading.Thread(target=_keep_up, args=(redis, stop), name="redis", daemon=True)
        keeper.start()
        stack.callback(keeper.join)
        stack.callback(stop.set)
        # A socket's path has room for 107 bytes, which a long TMPDIR uses up; a descriptor's is short.
        descriptor = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        short = Path(f"/proc/{os.getpid()}/fd/{descriptor}")
        yield f"redis+socket://{short if short.exists() else folder}/{_SOCKET}"


def _await_socket(redis: Service, socket: Path) -> None:
    deadline = awake() + _BOOT_TIMEOUT_S
    while not socket.exists():
        redis.require_running()
        if awake() > deadline:
            raise redis.failure(f"did not start in {_BOOT_TIMEOUT_S} s")
        time.sleep(BOOT_POLL_S)


def _keep_up(redis: Service, stop: threading.Event) -> None:
    while not stop.wait(WATCH_POLL_S):
        redis.revive()
