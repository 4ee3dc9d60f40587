"""The tests that the base runs, and the change skips or no longer has."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import aliased

from testrack.core.job_file.job import Job
from testrack.core.outcomes import Outcome
from testrack.messages import results as messages
from testrack.messages.answers import LostTest
from testrack.messages.runs import BuildState
from testrack.messages.submission import Place, Selection
from testrack.server.questions import trials
from testrack.server.questions.base import Base
from testrack.server.store.database import Transaction
from testrack.server.store.passes import whole_passes
from testrack.server.store.results import describe
from testrack.server.store.schema.runs import Group, Result, Run
from testrack.server.verdicts.judging import NOT_EXECUTED

_EXECUTED = [each for each in Outcome if each not in NOT_EXECUTED]


class Twins(NamedTuple):
    """By group, the same pass on the base."""

    stored: dict[Group, Group]
    """Whole ones, from earlier runs."""
    asked: dict[Group, Group]
    """These ran only what the change lacks."""


def twins_on(base: Base, db: Transaction, run: Run) -> Twins:
    groups = _listed(run)
    stored = {group: twin for group in groups if (twin := _stored_pass(db, group, base))}
    # A suite that did not build is asked for as well, to tell whether it builds on the base.
    selections = [Selection(suite=name, unlisted=True) for name in _unbuilt_suites(run)]
    selections += [
        _selection_for_what_is_lacked(db, group)
        for group in groups
        if not (group in stored or group.plan.left_out)
    ]
    reply = base.ask("looking for tests that only the base has", selections, times=1)
    asked = {(twin.suite, twin.name): twin for twin in reply.run.groups} if reply else {}
    return Twins(stored, {group: twin for group in groups if (twin := asked.get((group.suite, group.name)))})


def lost_tests(db: Transaction, run: Run, base: Base, twins: Twins) -> tuple[LostTest, ...]:
    groups = _listed(run)
    return (*_dropped(db, groups, twins.asked | twins.stored), *_skipped(db, base, groups, twins.stored))


def _listed(run: Run) -> list[Group]:
    return [group for group in run.groups if group.listed is not None]


def _dropped(db: Transaction, groups: list[Group], twins: dict[Group, Group]) -> Iterator[LostTest]:
    for group in groups:
        if twin := twins.get(group):
            # The rows of a command that was itself dropped or skipped would only repeat that.
            is_news: ColumnElement[bool] = Result.case_of.in_(_tests(group, _EXECUTED))
            if not group.plan.left_out:  # Tests are left out only of a list that has lost none.
                is_news = Result.case_of.is_(None) | is_news
            was_run = Result.outcome.in_(_EXECUTED)
            for result in _results(db, twin, Result.test.not_in(_tests(group)), was_run, is_news):
                yield LostTest(**dict(trials.subject(result)), how="dropped")


def _skipped(
    db: Transaction, base: Base, groups: list[Group], stored: dict[Group, Group]
) -> Iterator[LostTest]:
    skips = [each for group in groups for each in _results(db, group, Result.outcome == Outcome.SKIPPED)]
    was_run = {
        trials.key(each): each.outcome in _EXECUTED
        for group, twin in stored.items()
        for each in _results(db, twin, Result.test.in_(_tests(group, [Outcome.SKIPPED])))
    }
    unknown = [each for each in skips if trials.key(each) not in was_run]
    tried = base.try_again("running the skipped tests on the base", unknown, times=1)
    was_run |= {trials.key(each): tried[each.id].executions > 0 for each in unknown}
    for result in skips:
        if result.is_counted and was_run[trials.key(result)]:
            yield LostTest(**dict(trials.subject(result)), how="skipped", message=result.message)


def _unbuilt_suites(run: Run) -> list[str]:
    failed = {build.name for build in run.builds if build.state is BuildState.FAILED}
    planned, suites = {group.suite for group in run.groups}, run.submission.job.suites
    return [
        name for name in run.submission.suites if name not in planned and failed & set(suites[name].build)
    ]


def _tests(group: Group, outcomes: Iterable[Outcome] = Outcome) -> Select[str]:
    own = aliased(Result)
    return select(own.test).where(own.group_id == group.id, own.outcome.in_(list(outcomes)))


def _results(db: Transaction, group: Group, *conditions: ColumnElement[bool]) -> list[messages.Result]:
    rows = db.scalars(select(Result).filter_by(group_id=group.id).where(*conditions).order_by(Result.id))
    return [describe(db, row, group) for row in rows]


def _selection_for_what_is_lacked(db: Transaction, group: Group) -> Selection:
    """No listing shows a command's rows, so a suite with `cases` runs whole."""
    facts = db.facts(group.kind_id)
    place = Place(
        group=group.name, device=group.device, platform=facts.platform, driver=facts.driver, gpu=facts.gpu
    )
    return Selection(
        suite=group.suite, tests=group.plan.tests, place=place, unlisted=not group.spec.reports_cases
    )


def _stored_pass(db: Transaction, group: Group, base: Base) -> Group | None:
    """A whole pass over the same suite, at the base's commit and on a like device."""
    if group.plan.precedent and group.plan.left_out:
        return db.get(Group, group.plan.precedent.group_id)
    if group.plan.tests or group.suite in base.obstacles or not (base.snapshot and base.snapshot.commit):
        return None
    wanted = _definition(base.job, group.suite)
    for other in whole_passes(db, group.run, group.suite, group.name, base.snapshot.commit):
        if other.kind_id == group.kind_id and _definition(other.run.submission.job, other.suite) == wanted:
            return other
    return None


def _definition(job: Job, suite: str) -> str:
    return job.suites[suite].model_dump_json(exclude={"devices"})
