"""What the holder of a lease has yet to tell the server, and what the server last told it."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from itertools import accumulate

from testrack.core.errors import TestrackError
from testrack.core.wire.events import Activity, Began, Done, Event, Output, Span, Trouble
from testrack.core.wire.sync import LeaseReply, LeaseReport
from testrack.core.wire.work import Order, Work

SYNC_BYTES = 1 << 20
"""A sync takes no more events once it has this much, so that a slow link carries it in time."""
_BACKLOG_BYTES = 2 * SYNC_BYTES
_EVENT_BYTES = 300

log = logging.getLogger(__name__)


class Lease:
    """The holder's side of a lease. Its state is guarded by the uplink's condition."""

    def __init__(self, lease_id: int, changed: threading.Condition, is_cut_off: Callable[[], bool]) -> None:
        self.id = lease_id
        self.holder = secrets.token_hex(8)
        self.device: str | None = None
        self.order = Order.CONTINUE
        self._changed = changed
        self._is_cut_off = is_cut_off
        self._events: list[Event] = []
        self._backlog_bytes = 0
        self._sent = 0
        self._idle = False
        self._work: Work | None = None
        self._given_up: str | None = None
        self._work_came_at = self._span_ended_at = time.monotonic()

    def emit(self, event: Event) -> None:
        """Queue an event. Blocks while the server is far behind, so that memory stays flat."""
        if isinstance(event, Span):
            event = self._steadied(event)
        with self._changed:
            self._changed.wait_for(lambda: self._backlog_bytes < _BACKLOG_BYTES or self.order is Order.STOP)
            self._events.append(event)
            self._backlog_bytes += weight(event)
            if len(self._events) == 1 or self.is_urgent:
                self._changed.notify_all()

    def begin(self, activity: Activity) -> None:
        self.emit(Began(activity=activity, started=time.monotonic()))

    def blame_farm(self, error: Exception, log_level: int) -> None:
        """The work failed for a reason that says nothing about the job."""
        is_bug = not isinstance(error, TestrackError)
        log.log(log_level, "lease %d failed: %s", self.id, error, exc_info=is_bug)
        self.emit(Trouble(blame="farm", message=str(error) or repr(error)))

    def next_work(self, done: Done | None = None) -> Work | None:
        """Close the current work, if any, and wait for the next. None ends the lease."""
        with self._changed:
            if done:
                self._events.append(done)
            self._idle = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._idle or self._is_cut_off())
            self._work_came_at = time.monotonic()
            return None if self._idle else self._work

    def give_up(self, why: str) -> None:
        """Its events cannot be delivered."""
        self._given_up, self.order = why, Order.STOP

    @property
    def is_urgent(self) -> bool:
        last = self._events[-1] if self._events else None
        is_awaited = isinstance(last, Output) and last.is_awaited
        return self._idle or is_awaited or self._backlog_bytes >= SYNC_BYTES

    @property
    def has_news(self) -> bool:
        return bool(self._events)

    def heartbeat(self) -> LeaseReport:
        return LeaseReport(id=self.id, holder=self.holder, sent=self._sent)

    def report(self, room_bytes: int) -> LeaseReport:
        """The last of its events may overrun the room."""
        if self._given_up:
            self._events.clear()
        starts = accumulate(map(weight, self._events), initial=0)
        events = tuple(
            event for event, start in zip(self._events, starts, strict=False) if start < room_bytes
        )
        idle = self._idle and len(events) == len(self._events)
        return LeaseReport(
            id=self.id, holder=self.holder, sent=self._sent, events=events, idle=idle, given_up=self._given_up
        )

    def obey(self, reply: LeaseReply) -> None:
        if reply.order is not Order.CONTINUE and self.order is not Order.STOP:
            self.order = reply.order

    def acknowledge(self, report: LeaseReport, reply: LeaseReply) -> None:
        self.obey(reply)
        if reply.resend:
            return
        del self._events[: len(report.events)]
        self._backlog_bytes = sum(map(weight, self._events))
        self._sent += len(report.events)
        self.device = reply.device
        if report.idle:
            self._work, self._idle = reply.work, False

    def _steadied(self, span: Span) -> Span:
        """On the monotonic clock. A span is emitted as it ends, and its own clock may have stepped."""
        now = time.monotonic()
        started = now - (span.ended - span.started)
        if not self._work_came_at <= started <= now:
            started = max(self._work_came_at, self._span_ended_at)
        self._span_ended_at = now
        return span.model_copy(update={"started": started, "ended": now})


def weight(event: Event) -> int:
    return _EVENT_BYTES + len(getattr(event, "log", b""))
