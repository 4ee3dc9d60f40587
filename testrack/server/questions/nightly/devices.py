"""Devices whose software changed, and devices that were missed."""

from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import func, select

from testrack.core.devices import Facts, Gpu, State
from testrack.server.store import roster
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Result, Run
from testrack.server.verdicts.judging import NOT_EXECUTED

AtWork = dict[str, Facts]
"""The devices that executed a test."""


def at_work(db: Transaction, run: Run) -> AtWork:
    kinds = select(Result.device, func.max(Result.kind_id)).group_by(Result.device)
    rows = db.execute(kinds.where(Result.run_id == run.id, Result.outcome.not_in(NOT_EXECUTED)))
    return {device: db.facts(kind_id) for device, kind_id in rows.all()}


def updates(working: AtWork, worked: Sequence[AtWork]) -> Iterator[str]:
    for device, facts in sorted(working.items()):
        old = _software(next((night[device] for night in worked if device in night), facts))
        new = _software(facts)
        yield from (f"{device}: {part} {old[part]} → {new[part]}" for part in new if old[part] != new[part])


def _software(facts: Facts) -> dict[str, str]:
    return {"driver": f"{facts.driver} {facts.driver_version}".strip(), "OS": facts.os_build}


def idle(db: Transaction, expected: Iterable[str], working: AtWork, last_time: AtWork) -> Iterator[str]:
    """A device in service was merely not needed, unless it is expected and no like one stood in for it."""
    known = {device.name: device for device in roster.describe(db)}
    expected, gpus = set(expected), set(map(Gpu.of, working.values()))
    for name in sorted({*expected, *last_time} - working.keys()):
        if (device := known.get(name)) is None:
            yield f"{name}: the farm has never seen it" if name in expected else f"{name}: removed"
        elif device.drained is not None:
            yield f"{name}: drained ({device.drained})"
        elif device.health.state is not State.READY:
            reason = device.health.reason
            yield f"{name}: now {device.health.state}" + (f" ({reason})" if reason else "")
        elif name in expected and not (device.facts and Gpu.of(device.facts) in gpus):
            yield f"{name}: now ready"
