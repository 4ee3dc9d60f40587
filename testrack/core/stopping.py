"""Ties a thread's transfers to the order to stop, however far down they are made."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

from testrack.core.errors import StoppedError

_POLL_S = 0.1
_must_stop: ContextVar[Callable[[], bool] | None] = ContextVar("must_stop", default=None)

T = TypeVar("T")


@contextmanager
def stopping_when(must_stop: Callable[[], bool]) -> Iterator[None]:
    """In this block, this thread's transfers and waits for the server end in `StoppedError` once it holds."""
    token = _must_stop.set(must_stop)
    try:
        yield
    finally:
        _must_stop.reset(token)


def check_stop() -> None:
    if (must_stop := _must_stop.get()) and must_stop():
        raise StoppedError("the work was stopped during a transfer")


def stoppable(call: Callable[[], T]) -> T:
    """For a call that may block. After a stop it is left to end by itself, at its next check or deadline."""
    if _must_stop.get() is None:
        return call()
    check_stop()
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=copy_context().run, args=[run], name="transfer", daemon=True).start()
    while not wait([outcome], _POLL_S).done:
        check_stop()
    return outcome.result()
