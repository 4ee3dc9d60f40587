"""Prometheus metrics. They are read from the record, so all servers agree and a restart resets none."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import func, select

from testrack.core.devices import State
from testrack.messages.runs import Status
from testrack.server.store import roster
from testrack.server.store.database import Store, Transaction
from testrack.server.store.schema.runs import Run, Span
from testrack.server.store.schema.work import Worker

_HOUR_S = 3600

Labels = TypeVar("Labels", bound=tuple[str, ...])


@dataclass(frozen=True)
class RecordMetrics:
    store: Store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with self.store.read() as db:
            yield from (*_of_runs(db), *_of_workers(db), *_of_devices(db))
        free_bytes = shutil.disk_usage(self.store.home).free
        yield _gauge("disk_free_bytes", "Room for files and logs", [], {(): free_bytes})


def _of_runs(db: Transaction) -> Iterator[GaugeMetricFamily]:
    counts = dict(db.execute(select(Run.status, func.count()).group_by(Run.status)).all())
    yield _gauge("runs", "Runs in the record", ["status"], {(each,): counts.get(each, 0) for each in Status})
    since = db.scalar(select(func.min(Run.created_at)).filter_by(status=Status.QUEUED)) or db.now
    yield _gauge("longest_wait_seconds", "The age of the oldest queued run", [], {(): db.now - since})
    recent = select(Span.lane, func.count()).filter_by(activity="fault").where(Span.ended > db.now - _HOUR_S)
    faults = {(lane,): count for lane, count in db.execute(recent.group_by(Span.lane))}
    yield _gauge("recent_faults", "The farm's own faults in the last hour", ["where"], faults)


def _of_workers(db: Transaction) -> Iterator[GaugeMetricFamily]:
    workers = db.scalars(select(Worker).filter_by(scope=db.store.scope))
    online = {(worker.role, worker.name): worker.online for worker in workers}
    yield _gauge("worker_online", "1 if it was heard from within a lease", ["role", "name"], online)


def _of_devices(db: Transaction) -> Iterator[GaugeMetricFamily]:
    found = roster.describe(db)
    states = {(each.name, state): each.health.state is state for each in found for state in State}
    yield _gauge("device_state", "1 for the state that it is in", ["device", "state"], states)
    busy = {(each.name,): each.run is not None for each in found}
    yield _gauge("device_busy", "1 while a run holds it", ["device"], busy)


def _gauge(
    name: str, meaning: str, labels: Sequence[str], values: Mapping[Labels, float]
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"testrack_{name}", meaning, labels=labels)
    for words, value in values.items():
        family.add_metric(words, value)
    return family
