"""What changed since a schedule's last run, in words."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from jobs.devices import Facts
from orchestrator.messages.devices import FarmDevice
from orchestrator.messages.sections import Section
from orchestrator.nightly import queries
from orchestrator.reports.wording import one_line, plural
from orchestrator.runs.problems import title
from orchestrator.store import roster
from orchestrator.store.database import Transaction
from orchestrator.store.schema.runs import Run

MOST_LINES = 50
_MOST_LOST_NAMED = 5


def since_last_run(db: Transaction, run: Run, expected: Iterable[str]) -> tuple[Section, ...]:
    earlier = queries.earlier_runs(db, run)
    working = queries.devices_at_work(db, run)
    worked = [queries.devices_at_work(db, each) for each in earlier]
    idle = {*expected, *(worked[0] if worked else ())} - working.keys()
    found = {
        "Failing since the last run": _failures(db, run, earlier) if earlier else (),
        "Fixed": _fixes(db, run, earlier),
        "Lost coverage": _losses(db, run, earlier[0]) if earlier else (),
        "Driver and OS updates": _updates(db, working, worked),
        "Expected devices that ran nothing": _idle(sorted(idle), roster.describe(db)),
    }
    sections = [Section(title=name, lines=kept) for name, lines in found.items() if (kept := _bounded(lines))]
    if earlier:
        line = f"compared with {_named(earlier[0])}" + ("" if sections else ": nothing changed")
    else:
        line = "no earlier run has results to compare with"
    return Section(title=f"Schedule {run.schedule}", lines=(line,)), *sections


def _bounded(lines: Iterable[str]) -> tuple[str, ...]:
    rest = iter(lines)
    kept = tuple(map(one_line, islice(rest, MOST_LINES)))
    more = sum(1 for _ in rest)
    return (*kept, f"and {more:,} more") if more else kept


def commit_of(run: Run) -> str:
    return run.commit or ""


def _named(run: Run) -> str:
    return f"{commit_of(run)[:10]} (run {run.id})"


def _failures(db: Transaction, run: Run, earlier: Sequence[Run]) -> Iterator[str]:
    for group in run.groups:
        for turn in queries.turns(db, group, earlier, to_failing=True):
            if turn.before is None:
                span = f"no earlier pass, first bad {_named(run)}"
            elif commit_of(turn.before) == commit_of(run):
                span = f"it passed at this same commit, {_named(turn.before)}"
            else:
                span = f"last good {_named(turn.before)}, first bad {_named(run)}"
            yield f"{turn.test} in {title(group)}, device {turn.device}: {span}"


def _fixes(db: Transaction, run: Run, earlier: Sequence[Run]) -> Iterator[str]:
    for group in run.groups:
        for turn in queries.turns(db, group, earlier, to_failing=False):
            assert turn.before
            yield f"{turn.test} in {title(group)}: last bad {_named(turn.before)}"


def _losses(db: Transaction, run: Run, last: Run) -> Iterator[str]:
    for old in last.groups:
        count, first = queries.lost(db, old, run, _MOST_LOST_NAMED)
        if count:
            names = ", ".join(f"{test} ({(fate or 'gone').replace('_', ' ')})" for test, fate in first)
            yield f"{title(old)} lost {plural(count, 'test')}: {names}{', …' if count > len(first) else ''}"


def _updates(db: Transaction, working: dict[str, int], worked: Sequence[dict[str, int]]) -> Iterator[str]:
    for device, kind_id in sorted(working.items()):
        old_kind_id = next((kinds[device] for kinds in worked if device in kinds), kind_id)
        old, new = _software(db.facts(old_kind_id)), _software(db.facts(kind_id))
        yield from (f"{device}: {part} {old[part]} → {new[part]}" for part in new if old[part] != new[part])


def _software(facts: Facts) -> dict[str, str]:
    return {"driver": f"{facts.driver} {facts.driver_version}".strip(), "OS": facts.os_build}


def _idle(names: Iterable[str], devices: Iterable[FarmDevice]) -> Iterator[str]:
    known = {device.name: device for device in devices}
    for name in names:
        if (device := known.get(name)) is None:
            yield f"{name}: the farm has never seen it"
        elif device.drained is not None:
            yield f"{name}: drained ({device.drained})"
        else:
            reason = device.health.reason
            yield f"{name}: now {device.health.state}" + (f" ({reason})" if reason else "")
