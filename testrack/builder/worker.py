"""The builder: a worker whose leases are builds and checkouts."""

import json
import logging
import time
from functools import partial

from testrack.builder.executor import BuildExecutor
from testrack.core.wire.client import ServerConnection
from testrack.core.wire.events import Built, Done, Span
from testrack.core.wire.lease import Lease
from testrack.core.wire.uplink import Uplink
from testrack.core.wire.work import TRUSTED, BuildWork, CheckoutWork, Order


class Builder:
    def __init__(
        self, name: str, connection: ServerConnection, executor: BuildExecutor, *, slots: int
    ) -> None:
        self.uplink = Uplink(connection, "builder", name, slots=slots)
        self._connection, self._executor = connection, executor

    def serve(self, lease_id: int) -> None:
        with self.uplink.lease(lease_id) as lease:
            work = lease.next_work()
            if not isinstance(work, CheckoutWork | BuildWork):
                return
            try:
                self._perform(lease, work)
            except Exception as error:
                lease.blame_farm(error, logging.WARNING)
            lease.next_work(Done(release=True))

    def _perform(self, lease: Lease, work: CheckoutWork | BuildWork) -> None:
        started = time.time()
        lease.begin(work.kind)
        cached = partial(self._cached, work.trust if isinstance(work, BuildWork) else TRUSTED)
        event = self._executor.perform(work, cached=cached, stopped=lambda: lease.order is Order.STOP)
        if not (isinstance(event, Built) and event.cached):
            lease.emit(Span(activity=work.kind, started=started, ended=time.time()))
        if lease.order is not Order.STOP:
            lease.emit(event)

    def _cached(self, trust: str, key: str) -> str | None:
        ask = partial(self._connection.send, "GET", f"/workers/builds/{key}", params={"trust": trust})
        bundle: str | None = json.loads(self._connection.persist(ask))
        return bundle
