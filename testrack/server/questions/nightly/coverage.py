"""Tests that were executed the last time, and are not now."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, exists, or_, select
from sqlalchemy.orm import aliased

from testrack.messages.runs import Blame
from testrack.server.questions.nightly import nights
from testrack.server.questions.nightly.nights import GpuPlatform, NightResult, NightState
from testrack.server.runs.submitting.unstarted import PLACEHOLDER_SUITE
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Group, Result, Run
from testrack.server.verdicts.judging import NOT_EXECUTED


class SuiteTarget(NamedTuple):
    """Where a suite is to run once. Its tests may move between the GPUs of one place."""

    platform: str
    name: str


class LostCoverage(NamedTuple):
    suite: str
    place: SuiteTarget
    test: str
    fate: NightState
    last: NightResult
    """Its last execution."""


def lost_coverage(db: Transaction, run: Run, past: Sequence[Run]) -> Iterator[LostCoverage]:
    tonight = nights.by_suite([run])
    for suite, groups in nights.by_suite(past).items():
        yield from _Suite(
            db, run, suite, tonight.get(suite, []), _since_complete(groups, past)
        ).lost_coverage()


def _since_complete(groups: Sequence[Group], past: Sequence[Run]) -> dict[Run, list[Group]]:
    """Newest first, back to a night that tells of every test of the suite whether it is there."""
    recent = {}
    for night in past:
        own = recent[night] = [group for group in groups if group.run is night]
        if groups[0].suite not in night.submission.job.suites:
            break
        is_built = all(problem.blame is not Blame.BUILD for problem in night.problems)
        if own and is_built and all(group.is_complete for group in own):
            break
    return recent


class _Suite:
    def __init__(
        self, db: Transaction, run: Run, name: str, tonight: list[Group], recent: dict[Run, list[Group]]
    ) -> None:
        self._db, self._run, self._name, self._tonight, self._recent = db, run, name, tonight, recent
        self._old = [group for groups in recent.values() for group in groups]
        latest = next(iter(tonight + self._old), None)
        self._each = latest.spec.once_per if latest else None
        self._listed = {
            (group.run, place)
            for group in tonight + self._old
            if group.listed is not None
            for place in self._places(group).values()
        }

    def lost_coverage(self) -> Iterator[LostCoverage]:
        if not self._old:
            return
        db, groups = self._db, self._tonight + self._old
        cases = select(Result.case_of).where(Result.group_id.in_([group.id for group in self._old]))
        named_by_cases = [each for each in db.scalars(cases.distinct()) if each is not None]
        commands = nights.entries(db, groups, named_by_cases)
        missed = select(Result.test).where(self._is_missed()).distinct().order_by(Result.test)
        for tests in nights.in_chunks(db, missed):
            for test, entries in nights.entries(db, groups, tests).items():
                if test not in commands:
                    yield from self._of_test(test, entries, commands.get(entries[0].case_of or "", []))

    def _of_test(
        self, test: str, entries: Sequence[NightResult], command: Sequence[NightResult]
    ) -> Iterator[LostCoverage]:
        executions = {self._place(each.target): each for each in entries[::-1] if each.state.is_executed}
        for place, last in sorted(executions.items()):
            if last.night is self._run:
                continue
            since = (night for night in self._recent if night.id > last.night.id)
            if all(self._state(night, place, entries, command) is NightState.NOT_RUN for night in since):
                yield LostCoverage(
                    self._name, place, test, self._state(self._run, place, entries, command), last
                )

    def _state(
        self, night: Run, place: SuiteTarget, entries: Sequence[NightResult], command: Sequence[NightResult]
    ) -> NightState:
        def there(found: Sequence[NightResult]) -> list[NightState]:
            return [each.state for each in found if each.night is night and self._place(each.target) == place]

        if states := there(entries):
            return max(states)
        if states := there(command):  # No list has a command's cases, and one that failed may have had more.
            return {NightState.PASSED: NightState.GONE, NightState.SKIPPED: NightState.SKIPPED}.get(
                max(states), NightState.NOT_RUN
            )
        suites = night.submission.job.suites
        is_removed = self._name not in suites and PLACEHOLDER_SUITE not in suites
        return NightState.GONE if is_removed or (night, place) in self._listed else NightState.NOT_RUN

    def _is_missed(self) -> ColumnElement[bool]:
        """Of an earlier result: it was executed, and its test was not at that place tonight."""
        now, ways = aliased(Result), []
        tonight = {group.id: set(self._places(group).values()) for group in self._tonight}
        for group in self._old:
            for kind_id, place in self._places(group).items():
                like = [group_id for group_id, places in tonight.items() if place in places]
                again = exists().where(now.group_id.in_(like), now.test == Result.test)
                again = again.where(now.outcome.not_in(NOT_EXECUTED))
                ways.append((Result.group_id == group.id) & (Result.kind_id == kind_id) & ~again)
        return Result.outcome.not_in(NOT_EXECUTED) & or_(*ways)

    def _places(self, group: Group) -> dict[int, SuiteTarget]:
        kinds = {group.kind_id, *group.counts}
        return {kind_id: self._place(nights.target_of(self._db, group, kind_id)) for kind_id in kinds}

    def _place(self, target: GpuPlatform) -> SuiteTarget:
        name = target.gpu.driver if self._each == "driver" else str(target.gpu)
        return SuiteTarget(target.platform, name if self._each else "")
