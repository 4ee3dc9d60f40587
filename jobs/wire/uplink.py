"""A worker's line to the server. One thread combines what all its leases have to say into one request."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from jobs.devices import Device
from jobs.errors import TestrackError
from jobs.wire.client import Connection, TokenError, UnreachableError
from jobs.wire.lease import Lease
from jobs.wire.line import Line, UnwelcomeError
from jobs.wire.sync import Pace, WorkerRole
from jobs.wire.work import Order

_RETRY_S = 0.5
_DEVICES_EVERY_S = 30


log = logging.getLogger(__name__)


class Uplink:
    def __init__(
        self,
        connection: Connection,
        role: WorkerRole,
        name: str,
        *,
        slots: int,
        devices: Callable[[], Sequence[Device]] = tuple,
    ) -> None:
        self.role, self.name = role, name
        self.refusal: Future[TestrackError] = Future()
        """Comes when the server will not have this worker, which ends the line."""
        self._connection, self._line = connection, Line(connection, role, name, slots)
        self._devices = devices
        self._changed = threading.Condition()
        self._leases: list[Lease] = []
        self._told: tuple[Sequence[Device], float] = ((), -_DEVICES_EVERY_S)
        self._pace = Pace()
        self._all_reported_at = 0.0
        self._nudged = False
        self._closed = False

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Register with the server, and keep in touch until the block ends."""
        try:
            self._connection.persist(self._sync)
        except UnwelcomeError:
            self._line.slots = 0
            self.sign_off()  # An older server has taken the worker on, and would send it work.
            raise
        threading.Thread(target=self._keep_in_touch, name=f"uplink-{self.role}", daemon=True).start()
        try:
            yield
        finally:
            self._closed = True
            self.nudge()

    @contextmanager
    def lease(self, lease_id: int) -> Iterator[Lease]:
        lease = Lease(lease_id, self._changed, lambda: self._closed)
        with self._changed:
            self._leases.append(lease)
        try:
            yield lease
        finally:
            with self._changed:
                self._leases.remove(lease)
                self._changed.notify_all()

    def nudge(self) -> None:
        """Sync now: a device changed."""
        with self._changed:
            self._nudged = True
            self._changed.notify_all()

    def drain(self, order: Order, timeout_s: float | None = None) -> bool:
        """Take no more leases, give `order` to those held, and say whether they ended in time."""
        with self._changed:
            self._line.slots = 0
            for lease in self._leases:
                lease.order = Order.STOP if lease.order is Order.STOP else order
            self.nudge()
            return self._changed.wait_for(lambda: not self._leases, timeout_s)

    def sign_off(self) -> None:
        """After draining: let the server hear of it before this process ends."""
        with suppress(TestrackError):
            self._sync()

    def _keep_in_touch(self) -> None:
        failing = False
        while True:
            with self._changed:
                self._changed.wait_for(self._has_news, self._pace.heartbeat_s - self._quiet_s())
                self._changed.wait_for(self._is_urgent, self._pace.gather_s - self._quiet_s())
            if self._closed:
                return
            try:
                self._sync()
                failing = False
            except (TokenError, UnwelcomeError) as error:
                self.refusal.set_result(error)
                return
            except Exception as error:
                if not failing and not self._closed:
                    level = logging.WARNING if isinstance(error, UnreachableError) else logging.ERROR
                    log.log(level, "%s; trying again", error)
                failing = True
                time.sleep(_RETRY_S)

    def _is_urgent(self) -> bool:
        return self._nudged or any(lease.is_urgent for lease in self._leases)

    def _has_news(self) -> bool:
        return self._is_urgent() or any(lease.has_news for lease in self._leases)

    def _quiet_s(self) -> float:
        return time.monotonic() - self._all_reported_at

    def _sync(self) -> None:
        with self._changed:
            is_due = self._nudged or self._quiet_s() >= self._pace.gather_s
            self._nudged = False
            reports = [(lease, lease.report()) for lease in self._leases if is_due or lease.is_urgent]
        # Read after the reports, so that a lease given up over a fault never arrives before the fault.
        devices = tuple(self._devices())
        told, told_at = self._told
        tell = devices != told or time.monotonic() - told_at >= _DEVICES_EVERY_S
        reply = self._line.sync([report for _, report in reports], devices if tell else None)
        with self._changed:
            self._pace = reply.pace
            if is_due:
                self._all_reported_at = time.monotonic()
            if tell:
                self._told = (devices, time.monotonic())
            for lease, report in reports:
                lease.acknowledge(report, reply.leases[lease.holder])
            self._changed.notify_all()
        if reply.standby:
            self._line.await_name(devices)
