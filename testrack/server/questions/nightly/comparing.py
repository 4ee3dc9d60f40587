"""Taking a scheduled run's comparison with its earlier nights as far as it can go."""

from collections.abc import Iterable
from functools import partial

from testrack.core.harnesses.signature import signature
from testrack.messages.nights import Changes, Regression
from testrack.messages.runs import Blame, Status
from testrack.messages.sections import Section, Topic
from testrack.reports.wording import plural
from testrack.server.questions import speed
from testrack.server.questions.children import Children
from testrack.server.questions.nightly import coverage, devices, nights, suspects, wording
from testrack.server.questions.nightly.steps import Step, steps, untimed
from testrack.server.questions.nightly.turns import Change, turns
from testrack.server.runs.problems import note
from testrack.server.runs.recording import closing
from testrack.server.store.database import Store, Transaction
from testrack.server.store.schema.runs import AT_ONCE, Run

MOST_CAUSES = 20
_MOST_SLOWDOWNS_BISECTED = 3


def advance_night(db: Transaction, run: Run) -> None:
    """The run's own work is done. It ends with its report, or waits, or raises `UnansweredError`."""
    if ahead := open_night_before(db, run):
        run.waiting = f"waits for the end of run {ahead.id}, to be compared with it"
    elif run.changes is None:  # What it has found must be committed before it is read without the lock.
        run.changes, run.waiting, run.due_at = Changes(), None, AT_ONCE
    else:
        add_changes(db, run)
        _add_speed(db, run, steps(Children(db, run), run.changes.suspects))
        closing.finish(db, run)
        add_headline(db, run)


def advance_rerun(db: Transaction, run: Run) -> None:
    """Passing tests would prove nothing about a night that was too slow, so its steps are timed again."""
    assert run.changes
    asked = run.changes.suspects
    found = steps(Children(db, run), asked)
    _add_speed(db, run, found)
    if not all(step.is_timed for step in found):
        note(db, run, Blame.FARM, f"a step of run {run.rerun_of} could not be timed again")
    if gone := len(asked) - len(found):
        note(
            db, run, Blame.NOTICE, f"by turns, {plural(gone, 'number')} of run {run.rerun_of} showed no step"
        )
    closing.finish(db, run)


def add_untimed(db: Transaction, run: Run) -> None:
    """It was cut short while it was timing."""
    assert run.changes
    _add_steps(run, untimed(db, [each for each in run.changes.suspects if each.is_plain]))


def open_night_before(db: Transaction, run: Run) -> Run | None:
    return db.scalar(nights.earlier(run).where(Run.finished_at.is_(None)).limit(1))


def add_changes(db: Transaction, run: Run) -> None:
    if not (run.changes and run.changes.is_compared):
        sections, run.changes = db.reading(run, "night", partial(_read_changes, db.store, run.id))
        run.sections += sections


def _read_changes(store: Store, run_id: int) -> tuple[tuple[Section, ...], Changes]:
    """This can take seconds. The results of the run, and of those before it, no longer change."""
    with store.read() as db:
        run, sheet = db.get_one(Run, run_id), wording.Sheet()
        past, previous = nights.remembered(db, run), db.scalar(nights.earlier(run).limit(1))
        causes: dict[str | None, Regression] = {}
        for turn in turns(db, run, past) if past else ():
            sheet.add_turn(turn, run)
            good = turn.before.commit if turn.change is Change.BROKE and turn.before else None
            if good and good != run.commit and len(causes) < MOST_CAUSES:
                causes.setdefault(turn.now.signature, Regression(result=turn.now.id, good=good))
        if previous and run.status is not Status.CANCELLED:
            old = {signature(error.message) for error in previous.errors}
            new = (error.message for error in run.errors if signature(error.message) not in old)
            sheet.add(Topic.OTHER_CHANGES, (message.partition("\n")[0] for message in new))
        sheet.add(Topic.LOST_COVERAGE, wording.lost(coverage.lost_coverage(db, run, past)))
        working, *worked = (devices.at_work(db, night) for night in (run, *past))
        sheet.add(Topic.UPDATES, devices.updates(working, worked))
        sheet.add(
            Topic.IDLE_DEVICES,
            devices.idle(db, run.submission.expected_devices, working, *worked[:1] or [{}]),
        )
        found = () if run.status.is_final else suspects.suspects(db, run, past)
        return sheet.sections(), Changes(is_compared=True, failures=tuple(causes.values()), suspects=found)


def add_headline(db: Transaction, run: Run) -> None:
    """The run has ended."""
    compared, previous = next(iter(nights.remembered(db, run)), None), db.scalar(nights.earlier(run).limit(1))
    run.sections = (wording.headline(run, compared, previous, has_changes=bool(run.sections)), *run.sections)


def _add_steps(run: Run, found: Iterable[Step]) -> None:
    sheet = wording.Sheet()
    sheet.add(Topic.SPEED, map(wording.step, found))
    run.sections += sheet.sections()


def _add_speed(db: Transaction, run: Run, found: Iterable[Step]) -> None:
    assert run.changes
    found = sorted(found, key=lambda step: -speed.slowdown(step.change))
    _add_steps(run, found)
    worse = [step for step in found if speed.slowdown(step.change) > 1]
    limit = run.submission.job.speed.fail_above
    beyond = [step for step in worse if limit and step.change and speed.exceeds(step.change, limit)]
    slowdowns = {
        step.result.id: Regression(result=step.result.id, good=step.since.commit, metric=step.suspect.metric)
        for step in reversed(worse)
        if step.since.commit and step.since.commit != run.commit
    }
    run.changes = run.changes.model_copy(
        update={
            "suspects": (),
            "steps": tuple(step.suspect for step in found if step.is_timed),
            "slowdowns": tuple(reversed(slowdowns.values()))[:_MOST_SLOWDOWNS_BISECTED],
            "too_slow": tuple(step.suspect.model_copy(update={"is_plain": True}) for step in beyond),
        }
    )
    if limit and beyond:
        note(db, run, Blame.SUITE, wording.too_slow(map(wording.step, beyond), limit))
