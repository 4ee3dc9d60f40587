"""Serving an application from a thread."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI

from testrack.core.errors import InputError

_KEEP_ALIVE_S = 75
_SHUTDOWN_S = 35


@contextmanager
def serving(app: FastAPI, host: str, port: int, *, drain: bool = False) -> Iterator[int]:
    """Serve from a thread, and give the port. Requests can be made at once.

    With `drain`, the block ends only when the requests in flight are answered.
    """
    try:
        family = socket.getaddrinfo(host, port)[0][0]
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    # asyncio leaves Nagle's algorithm on for a socket that it did not make, which costs each reply 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        timeout_keep_alive=_KEEP_ALIVE_S,
        timeout_graceful_shutdown=_SHUTDOWN_S,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], name="api", daemon=True)
    thread.start()
    try:
        yield listener.getsockname()[1]
    finally:
        server.should_exit = True
        if drain:
            thread.join()
