"""Celery on Redis. A message holds only a lease's id, so losing or repeating one does no harm."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from celery import Celery
from celery.worker import state
from kombu.exceptions import OperationalError

from testrack.core.errors import ToolError

_THREADS = 512
"""Made only when needed. The server never grants a worker more leases than it has slots or devices."""
_TICK_S = 0.05

# Celery's own redelivery starts a long task twice and can still lose one, so it is all turned off.
# These settings are safe only because the reconciler sends again what nobody has claimed.
_SETTINGS = {
    "accept_content": ["json"],
    "task_serializer": "json",
    "task_ignore_result": True,
    "task_acks_late": False,
    "task_publish_retry": False,
    "worker_prefetch_multiplier": 1,
    "worker_enable_prefetch_count_reduction": False,
    "worker_enable_remote_control": False,
    "broker_connection_max_retries": None,
    "broker_connection_retry_on_startup": True,
    "broker_channel_error_retry": True,
    "broker_transport_options": {"ack_emulation": False, "socket_timeout": 10, "socket_connect_timeout": 5},
}
_TASKS = {"builder": "testrack.build", "agent": "testrack.test"}


class Broker:
    def __init__(self, url: str) -> None:
        self._app = Celery("testrack", fixups=[], set_as_current=False)
        self._app.conf.update(_SETTINGS, broker_read_url=url, broker_write_url=url)

    def announce(self, role: str, worker: str, lease_id: int) -> None:
        try:
            self._app.send_task(_TASKS[role], args=[lease_id], queue=f"{role}.{worker}", ignore_result=True)
        except OperationalError as error:
            raise ToolError(f"cannot reach Redis: {error}") from error

    @contextmanager
    def consuming(self, workers: Mapping[tuple[str, str], Callable[[int], None]]) -> Iterator[None]:
        """Run a Celery worker, one to a process, for the queue of each role and name."""
        app = self._app
        app.set_default()  # Without it the worker takes messages and runs nothing.
        for (role, _), serve in workers.items():
            app.task(name=_TASKS[role], shared=False, lazy=False)(_as_task(serve))
        worker = app.WorkController(
            queues=[f"{role}.{name}" for role, name in workers],
            pool="threads",
            concurrency=_THREADS,
            without_mingle=True,
            without_gossip=True,
            without_heartbeat=True,
            ready_callback=lambda consumer: consumer.timer.call_repeatedly(_TICK_S, lambda: None),
        )
        thread = threading.Thread(target=worker.start, name="celery", daemon=True)
        thread.start()
        try:
            yield
        finally:
            state.should_stop = 0

    def close(self) -> None:
        self._app.close()


def _as_task(serve: Callable[[int], None]) -> Callable[..., Any]:
    def hold(lease_id: int) -> None:
        serve(lease_id)

    return hold
