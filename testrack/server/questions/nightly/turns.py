"""Tests that went another way than the last time on the same GPU."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from sqlalchemy import select

from testrack.core.outcomes import Verdict
from testrack.server.questions.nightly import nights
from testrack.server.questions.nightly.nights import GpuPlatform, NightResult, NightState
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Result, Run

_CLEAR = (NightState.PASSED, NightState.KNOWN, NightState.FAILED)
"""A night on which a test flaked or was not executed says nothing, so the one before it counts."""


class Change(Enum):
    BROKE = auto()
    FIXED = auto()
    FLAKED = auto()
    FAILS_AGAIN = auto()
    """It did not fail on this GPU last night, but has not passed there since it did."""
    NO_LONGER_KNOWN = auto()
    NOW_KNOWN = auto()
    NOT_RETESTED = auto()
    """It last failed on this GPU, and has now run on another."""


class Turn(NamedTuple):
    change: Change
    suite: str
    test: str
    now: NightResult
    """For `NOT_RETESTED`, the failure."""
    before: Run | None
    """The last night on which it clearly passed or failed there."""


def turns(db: Transaction, run: Run, past: Sequence[Run]) -> Iterator[Turn]:
    """`past` is newest first, and not empty."""
    for suite, groups in nights.by_suite([run, *past]).items():
        if groups[0].run is not run:
            continue
        failed = (
            Result.run_id.in_({group.run_id for group in groups}),
            Result.verdict.is_not(None),
            Result.verdict != Verdict.INFRA,
            # The sum keeps the query on the small index of failures.
            (Result.group_id + 0).in_([group.id for group in groups]),
        )
        of_cases = select(Result.run_id, Result.case_of).where(*failed, Result.case_of.is_not(None))
        named_by_cases = set(map(tuple, db.execute(of_cases.distinct())))
        for tests in nights.in_chunks(
            db, select(Result.test).where(*failed).distinct().order_by(Result.test)
        ):
            for test, entries in nights.entries(db, groups, tests).items():
                for change, now, before in _changes(entries, run, past[0]):
                    at_fault = before if change is Change.FIXED and before else now.night
                    if (at_fault.id, test) not in named_by_cases:
                        yield Turn(change, suite, test, now, before)


def _changes(
    entries: Sequence[NightResult], run: Run, previous: Run
) -> Iterator[tuple[Change, NightResult, Run | None]]:
    by_target: dict[GpuPlatform, dict[Run, NightResult]] = {}
    for entry in entries:
        by_night = by_target.setdefault(entry.target, {})
        if entry.night not in by_night or entry.state > by_night[entry.night].state:
            by_night[entry.night] = entry
    is_executed = any(entry.night is run and entry.state.is_executed for entry in entries)
    for _, by_night in sorted(by_target.items()):
        now = by_night.pop(run, None)
        clear = next((entry for entry in by_night.values() if entry.state in _CLEAR), None)
        last_night = by_night[previous].state if previous in by_night else None
        if now is None and is_executed and clear and clear.state is NightState.FAILED:
            yield Change.NOT_RETESTED, clear, clear.night
        elif now and (change := _change(now.state, clear.state if clear else None, last_night)):
            yield change, now, clear.night if clear else None


def _change(now: NightState, clear: NightState | None, last_night: NightState | None) -> Change | None:
    match now, clear:
        case NightState.FAILED, NightState.PASSED | None:
            return Change.BROKE
        case NightState.FAILED, NightState.KNOWN:
            return Change.NO_LONGER_KNOWN
        case NightState.FAILED, _ if last_night is not NightState.FAILED:
            return Change.FAILS_AGAIN
        case NightState.PASSED, NightState.FAILED | NightState.KNOWN:
            return Change.FIXED
        case NightState.KNOWN | NightState.KNOWN_FLAKE, NightState.FAILED if last_night is not now:
            return Change.NOW_KNOWN
        case NightState.FLAKY, _ if last_night is not NightState.FLAKY:
            return Change.FLAKED
    return None
