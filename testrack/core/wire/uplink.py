"""A worker's line to the server. One thread combines what all its leases have to say into one request."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from testrack.core.devices import Device
from testrack.core.errors import TestrackError
from testrack.core.stopping import stopping_when
from testrack.core.wire.client import ServerConnection, TokenError
from testrack.core.wire.lease import SYNC_BYTES, Lease, weight
from testrack.core.wire.line import Line, UnwelcomeError
from testrack.core.wire.sync import LeaseReport, Pace, WorkerRole
from testrack.core.wire.work import Order

_RETRY_S = 0.5
_DEVICES_EVERY_S = 30
_OVERDUE = 1.25
"""Times the pace of heartbeats."""
_HEARTBEAT_TIMEOUT_S = 10
_MOST_STRIKES = 8
"""Syncs that fail in a row, each after a heartbeat that did not."""

log = logging.getLogger(__name__)


class Uplink:
    def __init__(
        self,
        connection: ServerConnection,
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
        self._reports: list[tuple[Lease, LeaseReport]] = []
        self._heartbeat_answered = False
        self._closed = threading.Event()

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Register with the server, and keep in touch until the block ends."""
        try:
            self._connection.persist(self._sync)
        except UnwelcomeError:
            self._line.slots = 0
            self.sign_off()  # An older server has taken the worker on, and would send it work.
            raise
        for loop in (self._keep_in_touch, self._keep_alive):
            threading.Thread(target=loop, name=f"uplink-{self.role}", daemon=True).start()
        try:
            yield
        finally:
            self._closed.set()
            self.nudge()

    @contextmanager
    def lease(self, lease_id: int) -> Iterator[Lease]:
        lease = Lease(lease_id, self._changed, self._closed.is_set)
        with self._changed:
            self._leases.append(lease)
        try:
            with stopping_when(lambda: lease.order is Order.STOP):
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
        failures = strikes = 0
        while True:
            with self._changed:
                self._changed.wait_for(self._has_news, self._pace.heartbeat_s - self._quiet_s())
                self._changed.wait_for(self._is_urgent, self._pace.gather_s - self._quiet_s())
            if self._closed.is_set():
                return
            try:
                self._sync()
                failures = strikes = 0
            except (TokenError, UnwelcomeError) as error:
                self.refusal.set_result(error)
                return
            except Exception as error:
                if not failures and not self._closed.is_set():
                    log.warning("%s; trying again", error, exc_info=not isinstance(error, TestrackError))
                failures += 1
                strikes, self._heartbeat_answered = strikes + self._heartbeat_answered, False
                if strikes >= _MOST_STRIKES:
                    self._give_up_on_reports(error)
                    strikes = 0
                time.sleep(_RETRY_S)

    def _keep_alive(self) -> None:
        """Renew the leases, and fetch their orders, while a sync is slow or keeps failing."""
        while not self._closed.wait(self._pace.heartbeat_s / 2) and not self.refusal.done():
            if self._quiet_s() < _OVERDUE * self._pace.heartbeat_s:
                continue
            with self._changed:
                reports = {lease: lease.heartbeat() for lease in self._leases}
            with suppress(Exception):  # The other thread says what is wrong.
                reply = self._line.sync(list(reports.values()), timeout=_HEARTBEAT_TIMEOUT_S)
                with self._changed:
                    self._heartbeat_answered = True
                    for lease in reports:
                        lease.obey(reply.leases[lease.holder])
                    self._changed.notify_all()
            self._closed.wait(self._pace.heartbeat_s / 2)

    def _give_up_on_reports(self, error: Exception) -> None:
        """The server answers heartbeats, and yet not this. Sending it for ever would hang the runs."""
        cause = f"{error!s:.300}".partition("\n")[0]
        with self._changed:
            for lease, report in self._reports:
                if report.events or report.idle:
                    lease.give_up(f"the reports of {self.role} {self.name} do not get through: {cause}")
            self._changed.notify_all()

    def _is_urgent(self) -> bool:
        return self._nudged or any(lease.is_urgent for lease in self._leases)

    def _has_news(self) -> bool:
        return self._is_urgent() or any(lease.has_news for lease in self._leases)

    def _quiet_s(self) -> float:
        return time.monotonic() - self._all_reported_at

    def _gather(self, *, of_all: bool) -> Iterator[tuple[Lease, LeaseReport]]:
        room_bytes = SYNC_BYTES
        for lease in self._leases:
            if of_all or lease.is_urgent:
                report = lease.report(room_bytes)
                room_bytes -= sum(map(weight, report.events))
                yield lease, report

    def _sync(self) -> None:
        with self._changed:
            is_due = self._nudged or self._quiet_s() >= self._pace.gather_s
            self._nudged = False
            reports = self._reports = list(self._gather(of_all=is_due))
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
            served = {lease for lease, report in reports if report.events}
            self._leases.sort(key=served.__contains__)  # The others get the room first next time.
            self._changed.notify_all()
        if reply.standby:
            self._line.await_name(devices)
        elif any(each.resend for each in reply.leases.values()):
            time.sleep(_RETRY_S)
