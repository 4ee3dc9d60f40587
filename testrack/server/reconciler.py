"""The loop that makes the farm match the record. Redis may lose or repeat a message; this mends both."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import ColumnElement, func, select

from testrack.core.clock import awake
from testrack.core.errors import TestrackError
from testrack.core.wire.broker import Broker
from testrack.server.bell import Bell
from testrack.server.questions.answering import advance_question
from testrack.server.runs.advancing import advance
from testrack.server.runs.leasing import dispatch, enrolment, leases
from testrack.server.runs.recording import containment
from testrack.server.scheduling.eligibility import Candidate
from testrack.server.store import roster
from testrack.server.store.database import Store, Transaction
from testrack.server.store.failures import DatabaseError
from testrack.server.store.schema.runs import AT_ONCE, Run
from testrack.server.store.schema.work import Worker

_IDLE_S = 0.5
_FREE_S = 0.05
"""A pass that takes longer is followed by as long a rest, so that workers get their turn to write."""
_PATIENCE_S = 30
"""With a run whose files cannot be read or written."""

log = logging.getLogger(__name__)


class Reconciler:
    def __init__(self, store: Store, broker: Broker, lease_s: float) -> None:
        self.store, self.lease_s = store, lease_s
        self.run_ended = Bell()
        """Rings whenever a run ends here, so that a follower can wait without asking the database."""
        self.workers = 0
        """How many were online at the last pass."""
        self.redis_answers = True
        """As a farm's server last found."""
        self._broker = broker
        self._woken = threading.Event()
        self._steady_since = self._last_pass = time.monotonic()
        self._tripping: dict[int, tuple[float, float]] = {}
        """By run: when it first and last tripped."""

    def wake(self) -> None:
        self._woken.set()

    @contextmanager
    def running(self) -> Iterator[None]:
        stopping = threading.Event()
        thread = threading.Thread(target=self._loop, args=[stopping], name="reconciler", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            self.wake()
            thread.join()

    def _loop(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            self._woken.clear()
            started = time.monotonic()
            try:
                self.reconcile()
            except TestrackError as error:
                log.warning("%s", error)
            except Exception:
                log.exception("the reconciler failed; trying again")
            rest_s = time.monotonic() - started - _FREE_S
            stopping.wait(min(rest_s, _IDLE_S))
            self._woken.wait(_IDLE_S)

    def reconcile(self) -> None:
        self.store.require_room()  # Work whose files cannot be stored would only use up its tries.
        is_open = (Run.scope == self.store.scope) & Run.finished_at.is_(None)
        with self.store.write() as db:
            self._check_on_workers(db)
            newest_first = select(Run.id).where(is_open, Run.due_at <= db.now).order_by(Run.id.desc())
            due = db.scalars(newest_first).all()
            devices = roster.candidates(db) if due else []
        self._last_pass = time.monotonic()
        for run_id in due:
            self._advance(run_id, devices)
        with self.store.write() as db:
            _grant(db, is_open)
            if db.scalar(select(Run.id).where(is_open, Run.due_at == AT_ONCE).limit(1)):
                self.wake()
            # A Redis that hangs would hold up this loop, and with it every run's reason to wait.
            announcements = dispatch.unannounced(db) if self.redis_answers else []
        for role, worker, lease_id in announcements:
            self._broker.announce(role, worker, lease_id)

    def _check_on_workers(self, db: Transaction) -> None:
        # While the server or its database was down nobody could be heard, so silence proves nothing yet.
        now = time.monotonic()
        if now - self._last_pass > self.lease_s / 2 + _IDLE_S:
            self._steady_since = now
        enrolment.dismiss_outdated(db)
        if now - self._steady_since > self.lease_s:
            leases.expire(db, db.now - self.lease_s)
        online = select(func.count(Worker.id)).filter_by(scope=self.store.scope, online=True)
        self.workers = db.scalars(online).one()

    def _advance(self, run_id: int, devices: Sequence[Candidate]) -> None:
        def step(db: Transaction) -> Run:
            run = db.get_one(Run, run_id)
            if not run.status.is_final and advance(db, run, devices, redis_answers=self.redis_answers):
                advance_question(db, run)
            return run

        try:
            run = self.store.transact(step)
        except DatabaseError:
            raise
        except Exception as error:
            self.give_up(run_id, error)
        else:
            if run.status.is_final:
                self.run_ended.ring()

    def has_patience_with(self, run_id: int) -> bool:
        """Note that the run has tripped on something that may pass, and say whether it still may."""
        now = awake()
        self._tripping = {run: at for run, at in self._tripping.items() if now - at[1] < _PATIENCE_S}
        first, _ = self._tripping.get(run_id, (now, now))
        self._tripping[run_id] = (first, now)
        return now - first < _PATIENCE_S

    def give_up(self, run_id: int, error: Exception) -> None:
        """End a run that trips the server, so that it does not stop the others."""
        with self.store.write() as db:
            containment.give_up(db, run_id, error)
        self.store.blobs.note_damage()  # That may be why.
        self.run_ended.ring()


def _grant(db: Transaction, is_open: ColumnElement[bool]) -> None:
    try:
        with db.savepoint():
            if runs := db.scalars(select(Run).where(is_open)).all():
                may_get_one = len(runs) > 1 or roster.has_unleased(db)
                dispatch.grant(db, runs, roster.candidates(db) if may_get_one else [])
    except DatabaseError:
        raise
    except Exception:
        for run_id in db.scalars(select(Run.id).where(is_open).order_by(Run.priority.desc(), Run.id)).all():
            with containment.contained(db, run_id):
                dispatch.grant(db, [db.get_one(Run, run_id)], roster.candidates(db))
